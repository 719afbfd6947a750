// What is known of the run.

export const run = {
  /** The last answers of the routes of these names. */
  status: null,
  beads: [],
  /** The kind of each tether, by its bead's number, once a rotation curve has shown it. */
  tethers: {},
  /** Whether they are of the present. */
  live: false,
  selected: null,
  /** The numbers of the beads that are ticked in the table. */
  ticked: new Set(),
};

export const SATURATED = 32;
const CROWDED = 64;
const NO_Z = 128;
const WORDS =
    ['valid', 'lost', 'poor fit', 'outside its z range', 'at the edge', 'saturated', 'crowded', 'no z'];

export const selectedBead = () => run.beads.find(bead => bead.bead === run.selected);

/** "coilable", "nicked", "double", or undefined. */
export function tetherOf(bead) {
  const kind = run.tethers[bead.bead];
  return bead.stuck || kind === 'unknown' ? undefined : kind;
}

export const wordsFor = bead => WORDS.filter((_, bit) => bead.status >> bit & 1).join(', ');

/** The name of its colour. */
export function kindOf(bead) {
  if (!run.live) return 'unknown';
  if (!bead.valid) return 'lost';
  if (bead.status & (SATURATED | CROWDED)) return 'doubtful';
  return bead.status & NO_Z ? 'flat' : 'valid';
}
