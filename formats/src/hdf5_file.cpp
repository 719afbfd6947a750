#include "hdf5_file.hpp"

#include <hdf5_hl.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace beadloop {
namespace {

using Id = Hdf5File::Id;

void check_written(std::int64_t result, const char* name) {
  if (result >= 0) return;
  // The library has called much else since the system refused, and keeps that error only in its own words.
  int cause = 0;
  const auto find_cause = [](unsigned, const H5E_error2_t* error, void* found) -> herr_t {
    constexpr std::string_view kLabel = "errno = ";
    const char* label =
        error->desc == nullptr ? nullptr : std::strstr(error->desc, std::string(kLabel).c_str());
    if (label != nullptr)
      *static_cast<int*>(found) = static_cast<int>(std::strtol(label + kLabel.size(), nullptr, 10));
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, find_cause, &cause);
  const std::string what = fmt::format("HDF5 could not store '{}'", name);
  if (cause != 0) throw std::system_error(cause, std::generic_category(), what);
  throw std::runtime_error(what);
}

hid_t string_type(std::size_t bytes) {
  const hid_t type = H5Tcopy(H5T_C_S1);
  H5Tset_size(type, bytes);
  return type;
}

/// Selects a part of this shape, from a row on.
hid_t rows_of(hid_t dataset, hsize_t first, const Hdf5File::Shape& part) {
  Hdf5File::Shape start(part.size());
  start[0] = first;
  const hid_t place = H5Dget_space(dataset);
  H5Sselect_hyperslab(place, H5S_SELECT_SET, start.data(), nullptr, part.data(), nullptr);
  return place;
}

}  // namespace

Hdf5File::Turn Hdf5File::enter_library() {
  static std::recursive_mutex mutex;
  Turn turn(mutex);
  // At exit it would crash on a file that a full disk kept it from closing.
  H5dont_atexit();
  // Our own messages replace its stack traces.
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return turn;
}

bool Hdf5File::is_one(const Path& path) {
  const Turn turn = enter_library();
  std::error_code ignored;
  return is_regular_file(path, ignored) && H5Fis_hdf5(path.c_str()) > 0;
}

Hdf5File Hdf5File::open(const Path& path) {
  open_input(path);
  Turn turn = enter_library();
  if (H5Fis_hdf5(path.c_str()) <= 0) throw InputError("is not an HDF5 file");
  const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
  if (file < 0) throw InputError("the HDF5 file is cut short, damaged, or being written by another program");
  return {std::move(turn), file};
}

Hdf5File Hdf5File::from_image(std::string_view bytes) {
  Turn turn = enter_library();
  const Id access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_fapl_core(access, std::size_t{1} << 20, false);
  H5Pset_file_image(access, const_cast<char*>(bytes.data()), bytes.size());
  const hid_t file = H5Fopen("/nonexistent/image", H5F_ACC_RDONLY, access);
  if (file < 0) throw InputError("the HDF5 data in it is damaged");
  return {std::move(turn), file};
}

Hdf5File Hdf5File::create(const Path& path) {
  Turn turn = enter_library();
  const hid_t file = H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  check_written(file, "the file");
  return {std::move(turn), file};
}

void Hdf5File::flush() {
  check_written(H5Fflush(file_, H5F_SCOPE_LOCAL), "the file");
}

Hdf5File Hdf5File::in_memory() {
  Turn turn = enter_library();
  const Id access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_fapl_core(access, std::size_t{1} << 20, false);
  const hid_t file = H5Fcreate("/nonexistent/in-memory", H5F_ACC_TRUNC, H5P_DEFAULT, access);
  check_written(file, "the file");
  return {std::move(turn), file};
}

std::string Hdf5File::image() const {
  check_written(H5Fflush(file_, H5F_SCOPE_LOCAL), "the file");
  const ssize_t size = H5Fget_file_image(file_, nullptr, 0);
  check_written(size, "the file");
  std::string bytes(size, '\0');
  check_written(H5Fget_file_image(file_, bytes.data(), bytes.size()), "the file");
  return bytes;
}

void Hdf5File::read_attribute(const char* name, hid_t type, void* value) const {
  const Id attribute(H5Aopen(file_, name, H5P_DEFAULT));
  if (H5Sget_simple_extent_npoints(Id(H5Aget_space(attribute))) != 1 || H5Aread(attribute, type, value) < 0) {
    throw InputError("the attribute '{}' is missing or damaged", name);
  }
}

std::string Hdf5File::text(const char* name) const {
  if (H5Aexists(file_, name) <= 0) return {};
  std::array<char, 256> value{};
  // Other programs write text of no fixed length, which is never one of our labels.
  if (H5Tis_variable_str(Id(H5Aget_type(Id(H5Aopen(file_, name, H5P_DEFAULT))))) > 0) return {};
  read_attribute(name, Id(string_type(value.size())), value.data());
  return value.data();
}

Hdf5File::Shape Hdf5File::shape(const char* name) const {
  const Id space(H5Dget_space(Id(H5Dopen2(file_, name, H5P_DEFAULT))));
  const int rank = H5Sget_simple_extent_ndims(space);
  if (rank < 0) throw InputError("the dataset '{}' is missing or damaged", name);
  Shape shape(rank);
  H5Sget_simple_extent_dims(space, shape.data(), nullptr);
  return shape;
}

void Hdf5File::read_dataset(const char* name, const Shape& expected, hid_t type, void* values) const {
  if (shape(name) != expected) throw InputError("the dataset '{}' has the wrong shape", name);
  if (H5Dread(Id(H5Dopen2(file_, name, H5P_DEFAULT)), type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0) {
    throw InputError("the dataset '{}' is damaged", name);
  }
}

std::vector<std::string> Hdf5File::strings(const char* name, hsize_t count, std::size_t bytes) const {
  std::string all(count * bytes, '\0');
  read_dataset(name, {count}, Id(string_type(bytes)), all.data());
  std::vector<std::string> values;
  for (std::size_t at = 0; at < all.size(); at += bytes)
    values.emplace_back(&all[at], strnlen(&all[at], bytes));
  return values;
}

std::vector<std::string> Hdf5File::strings(const char* name) const {
  // No file that beadloop writes has nearly so much text.
  constexpr std::size_t kMaxBytes = std::size_t{1} << 30;
  const Shape lengths = shape(name);
  const std::size_t bytes = H5Tget_size(Id(H5Dget_type(Id(H5Dopen2(file_, name, H5P_DEFAULT)))));
  if (lengths.size() != 1 || bytes == 0 || lengths[0] > kMaxBytes / bytes)
    throw InputError("the dataset '{}' has the wrong shape", name);
  // Text that fills its place has no NUL of its own.
  return strings(name, lengths[0], bytes + 1);
}

std::vector<std::string> Hdf5File::members(const char* group) const {
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5L_info_t*, void* into) -> herr_t {
    static_cast<std::vector<std::string>*>(into)->emplace_back(name);
    return 0;
  };
  if (has(group))
    H5Literate_by_name(file_, group, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names, H5P_DEFAULT);
  return names;
}

void Hdf5File::read_rows(const char* name, hsize_t first, hsize_t count, hsize_t width, hid_t type,
                         void* values) const {
  Shape part = shape(name);
  if (part.empty() || part[0] < first + count ||
      std::reduce(part.begin() + 1, part.end(), hsize_t{1}, std::multiplies<>()) != width)
    throw InputError("the dataset '{}' has the wrong shape", name);
  if (count * width == 0) return;
  part[0] = count;
  const Id dataset(H5Dopen2(file_, name, H5P_DEFAULT));
  const Id wanted(H5Screate_simple(static_cast<int>(part.size()), part.data(), nullptr));
  if (H5Dread(dataset, type, wanted, Id(rows_of(dataset, first, part)), H5P_DEFAULT, values) < 0)
    throw InputError("the dataset '{}' is damaged", name);
}

std::vector<std::string> Hdf5File::all_datasets() const {
  std::vector<std::string> names;
  const auto add = [](hid_t root, const char* name, const H5L_info_t* link, void* into) -> herr_t {
    if (link->type == H5L_TYPE_HARD && Id(H5Dopen2(root, name, H5P_DEFAULT)) >= 0)
      static_cast<std::vector<std::string>*>(into)->emplace_back(name);
    return 0;
  };
  H5Lvisit(file_, H5_INDEX_NAME, H5_ITER_INC, add, &names);
  return names;
}

Hdf5File::Storage Hdf5File::storage(const char* name) const {
  const Id dataset(H5Dopen2(file_, name, H5P_DEFAULT));
  const Id type(H5Dget_type(dataset));
  const Id properties(H5Dget_create_plist(dataset));
  const H5T_class_t kind = H5Tget_class(type);
  if (kind != H5T_INTEGER && kind != H5T_FLOAT)
    throw InputError("the dataset '{}' does not hold plain numbers", name);
  if (H5Pall_filters_avail(properties) <= 0)
    throw InputError(
        "the dataset '{}' has a compression that this HDF5 library lacks; save it with gzip or none", name);
  hsize_t rows = 1;
  H5Pget_chunk(properties, 1, &rows);
  return {H5Tget_size(type), kind == H5T_INTEGER && H5Tget_sign(type) == H5T_SGN_NONE, rows};
}

void Hdf5File::set_units(const char* dataset, const char* units) {
  check_written(H5LTset_attribute_string(file_, dataset, "units", units), dataset);
}

void Hdf5File::set_dimensions(const char* dataset, const std::vector<const char*>& dimensions) {
  const Id values(H5Dopen2(file_, dataset, H5P_DEFAULT));
  for (unsigned axis = 0; axis < dimensions.size(); ++axis) {
    const Id scale(H5Dopen2(file_, dimensions[axis], H5P_DEFAULT));
    if (H5DSis_scale(scale) <= 0) check_written(H5DSset_scale(scale, dimensions[axis]), dataset);
    if (std::strcmp(dataset, dimensions[axis]) != 0)
      check_written(H5DSattach_scale(values, scale, axis), dataset);
  }
}

void Hdf5File::write_attribute(const char* name, hid_t type, const void* value) {
  const Id attribute(H5Acreate2(file_, name, type, Id(H5Screate(H5S_SCALAR)), H5P_DEFAULT, H5P_DEFAULT));
  check_written(H5Awrite(attribute, type, value), name);
}

void Hdf5File::set_text(const char* name, const std::string& value) {
  write_attribute(name, Id(string_type(value.size() + 1)), value.c_str());
}

void Hdf5File::create_dataset(const char* name, const Shape& shape, hid_t type, hsize_t rows_at_once) {
  const int rank = static_cast<int>(shape.size());
  Shape chunk = shape;
  chunk[0] = std::min(chunk[0], rows_at_once);
  const Id properties(H5Pcreate(H5P_DATASET_CREATE));
  if (std::ranges::min(shape) > 0) {
    H5Pset_chunk(properties, rank, chunk.data());
    H5Pset_fletcher32(properties);
  }
  H5Pset_obj_track_times(properties, false);
  const Id groups(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(groups, 1);
  const Id space(H5Screate_simple(rank, shape.data(), nullptr));
  check_written(Id(H5Dcreate2(file_, name, type, space, groups, properties, H5P_DEFAULT)), name);
}

void Hdf5File::write_rows(const char* name, hsize_t first, hsize_t count, hid_t type, const void* values) {
  if (count == 0) return;
  Shape part = shape(name);
  part[0] = count / std::reduce(part.begin() + 1, part.end(), hsize_t{1}, std::multiplies<>());
  const Id dataset(H5Dopen2(file_, name, H5P_DEFAULT));
  const Id place(rows_of(dataset, first, part));
  const Id given(H5Screate_simple(static_cast<int>(part.size()), part.data(), nullptr));
  check_written(H5Dwrite(dataset, type, given, place, H5P_DEFAULT, values), name);
  check_written(H5Dflush(dataset), name);
}

void Hdf5File::write_dataset(const char* name, const Shape& shape, hid_t type, const void* values) {
  create_dataset(name, shape, type, 64);
  write_rows(name, 0, std::reduce(shape.begin(), shape.end(), hsize_t{1}, std::multiplies<>()), type, values);
}

void Hdf5File::set_strings(const char* name, std::span<const std::string> values, std::size_t bytes) {
  std::string all(values.size() * bytes, '\0');
  for (std::size_t i = 0; i < values.size(); ++i) values[i].copy(&all[i * bytes], bytes - 1);
  write_dataset(name, {values.size()}, Id(string_type(bytes)), all.data());
}

}  // namespace beadloop
