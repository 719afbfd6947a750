// One source file may hold the algorithm several times, each in its own namespace: for each instruction set,
// or for each type of pixel. So an .inl file's guard compares itself with BL_VARIANT_TOGGLE, and including
// this after a variant opens all the guards for the next.
#ifdef BL_VARIANT_TOGGLE
#undef BL_VARIANT_TOGGLE
#else
#define BL_VARIANT_TOGGLE
#endif
