classdef BeadloopReceiver < handle
  % Takes the datagrams of a beadloop run, in MATLAB or Octave. It needs Java, and no toolbox.
  %
  %   receiver = BeadloopReceiver(47801);
  %   frame = receiver.newest(1);
  %   disp(frame.z_um(frame.valid))
  %   receiver.close();
  %
  % A frame is a struct with the fields of Python's Frame, and a row for each bead.
  % A bead that is not valid has its last valid position.

  properties (SetAccess = private)
    port
    lost_datagrams = 0
  end

  properties (Access = private)
    socket
    packet
    latest = []
    parts = {}
  end

  methods
    function self = BeadloopReceiver(port, host)
      % Port 0 picks a free one. For a tracker on another computer, give this computer's address as the host.
      if nargin < 2
        host = '127.0.0.1';
      end
      self.socket = javaObject('java.net.DatagramSocket', javaObject('java.net.InetSocketAddress', host, int32(port)));
      self.socket.setReceiveBufferSize(int32(2^22));
      self.port = double(self.socket.getLocalPort());
      most_bytes = 1472;
      self.packet = javaObject('java.net.DatagramPacket', zeros(1, most_bytes, 'int8'), int32(most_bytes));
    end

    function frame = receive(self, timeout_s)
      % The next whole frame or heartbeat. It is empty if none comes in time.
      start = tic;
      frame = self.add(self.next_datagram(timeout_s));
      while isempty(frame) && toc(start) < timeout_s
        frame = self.add(self.next_datagram(timeout_s - toc(start)));
      end
    end

    function frame = newest(self, timeout_s)
      % The same, but it skips the frames that have queued up, as a controller should.
      % It knows that it has caught up from a millisecond without one, so give the consumer a max_fps of 500 or less.
      most_s = 0.1;
      frame = self.receive(timeout_s);
      start = tic;
      while ~isempty(frame) && ~frame.last && toc(start) < most_s
        bytes = self.next_datagram(0);
        if isempty(bytes)
          return
        end
        later = self.add(bytes);
        if ~isempty(later)
          frame = later;
        end
      end
    end

    function close(self)
      self.socket.close();
    end

    function delete(self)
      if ~isempty(self.socket)
        self.close();
      end
    end
  end

  methods (Access = private)
    function bytes = next_datagram(self, timeout_s)
      % To Java, a timeout of 0 is for ever.
      self.socket.setSoTimeout(int32(max(1e3 * timeout_s, 1)));
      try
        self.socket.receive(self.packet);
        data = self.packet.getData();
        bytes = typecast(reshape(data(1:self.packet.getLength()), [], 1), 'uint8');
      catch failure
        if isempty(strfind(failure.message, 'SocketTimeoutException'))
          rethrow(failure);
        end
        bytes = [];
      end
    end

    function frame = add(self, bytes)
      frame = [];
      [header, records] = decode(bytes);
      if isempty(header)
        return
      end
      before = self.latest;
      is_same_run = ~isempty(before) && before.run_id == header.run_id;
      if is_same_run
        gap = mod(header.sequence - before.sequence - 1, 2^32);
        if gap >= 2^31
          return  % Repeated, or overtaken by a later one.
        end
        self.lost_datagrams = self.lost_datagrams + gap;
      end
      if ~is_same_run || before.frame ~= header.frame || before.flags ~= header.flags || numel(self.parts) ~= header.parts
        self.parts = cell(1, header.parts);
      end
      self.latest = header;
      self.parts{header.part + 1} = records;
      if all(cellfun(@(part) isa(part, 'uint8'), self.parts))
        frame = as_frame(header, [self.parts{:}]);
        self.parts = {};
      end
    end
  end
end

function values = field(bytes, offset, type)
  % One value from each column of bytes, as a column.
  width = numel(typecast(cast(0, type), 'uint8'));
  values = reshape(typecast(reshape(bytes(offset + (1:width), :), [], 1), type), [], 1);
end

function [header, records] = decode(bytes)
  % Both are empty unless it is a whole datagram of version 1. Each record is a column.
  header = [];
  records = [];
  known_header_bytes = 64;
  known_record_bytes = 48;
  if numel(bytes) < known_header_bytes || ~isequal(char(bytes(1:4)'), 'BEAD') || field(bytes, 4, 'uint16') ~= 1
    return
  end
  number = @(offset, type) double(field(bytes, offset, type));
  header_bytes = number(6, 'uint16');
  record_bytes = number(8, 'uint16');
  count = number(10, 'uint16');
  if header_bytes < known_header_bytes || record_bytes < known_record_bytes || ...
      numel(bytes) < header_bytes + count * record_bytes || number(12, 'uint16') >= number(14, 'uint16')
    return
  end
  header = struct('part', number(12, 'uint16'), 'parts', number(14, 'uint16'), 'run_id', number(16, 'uint32'), ...
                  'sequence', number(20, 'uint32'), 'frame', number(24, 'uint64'), ...
                  'camera_time_ns', field(bytes, 32, 'int64'), 'complete_ns', field(bytes, 40, 'int64'), ...
                  'age_ns', number(48, 'uint32'), 'untracked_frames', number(52, 'uint32'), ...
                  'calibration_id', number(56, 'uint32'), 'flags', number(60, 'uint32'));
  records = reshape(bytes(header_bytes + (1:count * record_bytes)), record_bytes, count);
end

function frame = as_frame(header, records)
  frame = rmfield(header, {'part', 'parts', 'sequence', 'flags'});
  frame.heartbeat = bitand(header.flags, 1) > 0;
  frame.references_subtracted = bitand(header.flags, 2) > 0;
  frame.last = bitand(header.flags, 4) > 0;
  columns = {'bead', 0, 'uint32'; 'status', 4, 'uint32'; 'x_um', 8, 'double'; 'y_um', 16, 'double'; 'z_um', 24, 'double';
             'sigma_x_um', 32, 'single'; 'sigma_y_um', 36, 'single'; 'sigma_z_um', 40, 'single'; 'misfit', 44, 'single'};
  for i = 1:size(columns, 1)
    frame.(columns{i, 1}) = double(field(records, columns{i, 2}, columns{i, 3}));
  end
  frame.valid = mod(frame.status, 2) == 1;
  % A consumer that asks for the angle gets it. It is NaN unless it is from this frame.
  if size(records, 1) >= 64
    frame.angle_rad = nan(size(frame.bead));
    frame.sigma_angle_rad = nan(size(frame.bead));
    known = field(records, 60, 'uint32') == 1;
    frame.angle_rad(known) = field(records(:, known), 48, 'double');
    frame.sigma_angle_rad(known) = field(records(:, known), 56, 'single');
  end
end
