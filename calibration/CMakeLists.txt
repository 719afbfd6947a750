beadloop_library(calibration
  src/bound.cpp
  src/calibrate/axial_fit.cpp
  src/calibrate/bead_model.cpp
  src/calibrate/calibrate.cpp
  src/calibrate/centre_path.cpp
  src/calibrate/crops.cpp
  src/calibrate/diagnosis.cpp
  src/calibrate/identity.cpp
  src/calibrate/layer.cpp
  src/calibrate/learning.cpp
  src/calibrate/mode_sums.cpp
  src/calibrate/noise_fit.cpp
  src/calibrate/residual.cpp
  src/calibrate/sensor_fit.cpp
  src/calibrate/spectra.cpp
  src/calibrate/surroundings.cpp
  src/calibrate/table_model.cpp
  src/calibrate/visits.cpp
  src/calibrate/wobble.cpp
  src/find/appraisal.cpp
  src/find/centres.cpp
  src/find/find.cpp)
target_link_libraries(beadloop_calibration
  PUBLIC beadloop::kernels
  PRIVATE beadloop_kernels_inside Boost::headers)
