#pragma once

#include <hdf5.h>

#include <functional>
#include <mutex>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "core/files.hpp"

namespace beadloop {

/// The root group of an HDF5 file: scalar attributes and checksummed arrays. Reading throws InputError.
class Hdf5File {
 public:
  using Shape = std::vector<hsize_t>;

  static bool is_one(const Path& path);
  static Hdf5File open(const Path& path);
  static Hdf5File from_image(std::string_view bytes);
  /// For a file too large for memory. It replaces any other.
  static Hdf5File create(const Path& path);
  /// Throws unless all that was set is on the disk.
  void flush();
  /// The library never touches the disk for such a file, so a full disk is reported like any other output's.
  static Hdf5File in_memory();
  /// The bytes of the file.
  [[nodiscard]] std::string image() const;

  template <class T>
  [[nodiscard]] T attribute(const char* name) const {
    T value{};
    read_attribute(name, type_of<T>(), &value);
    return value;
  }
  /// Empty if there is no such attribute.
  [[nodiscard]] std::string text(const char* name) const;
  [[nodiscard]] bool has(const char* dataset) const { return H5Lexists(file_, dataset, H5P_DEFAULT) > 0; }
  [[nodiscard]] Shape shape(const char* name) const;
  template <class T>
  [[nodiscard]] std::vector<T> dataset(const char* name, const Shape& expected) const {
    std::vector<T> values(std::reduce(expected.begin(), expected.end(), hsize_t{1}, std::multiplies<>()));
    read_dataset(name, expected, type_of<T>(), values.data());
    return values;
  }
  /// So many rows from the first, which must each have `width` values.
  template <class T>
  [[nodiscard]] std::vector<T> rows(const char* name, hsize_t first, hsize_t count, hsize_t width = 1) const {
    std::vector<T> values(count * width);
    read_rows(name, first, count, width, type_of<T>(), values.data());
    return values;
  }
  /// The same, into memory that they must just fill.
  template <class T>
  void read_rows(const char* name, hsize_t first, hsize_t count, std::span<T> into) const {
    read_rows(name, first, count, into.size() / count, type_of<T>(), into.data());
  }
  struct Storage {
    std::size_t bytes;
    bool is_unsigned;
    hsize_t rows_in_chunk;
  };
  /// Throws InputError unless it holds numbers that this build of the library can unpack.
  [[nodiscard]] Storage storage(const char* name) const;
  /// In any group.
  [[nodiscard]] std::vector<std::string> all_datasets() const;
  [[nodiscard]] std::vector<std::string> strings(const char* name, hsize_t count, std::size_t bytes) const;
  /// All, however long they are.
  [[nodiscard]] std::vector<std::string> strings(const char* name) const;
  /// The names in a group, or none if there is no such group.
  [[nodiscard]] std::vector<std::string> members(const char* group) const;

  template <class T>
  void set_attribute(const char* name, T value) {
    write_attribute(name, type_of<T>(), &value);
  }
  void set_text(const char* name, const std::string& value);
  template <class T>
  void set_dataset(const char* name, const Shape& shape, const std::vector<T>& values) {
    write_dataset(name, shape, type_of<T>(), values.data());
  }
  /// A dataset that set_rows() fills, with `rows_at_once` at a time.
  template <class T>
  void declare_dataset(const char* name, const Shape& shape, hsize_t rows_at_once) {
    create_dataset(name, shape, type_of<T>(), rows_at_once);
  }
  template <class T>
  void set_rows(const char* name, hsize_t first, const std::vector<T>& values) {
    write_rows(name, first, values.size(), type_of<T>(), values.data());
  }
  /// Each string is cut or padded to `bytes`.
  void set_strings(const char* name, std::span<const std::string> values, std::size_t bytes);
  /// As xarray and netCDF read them. Each dimension is named by a dataset that runs along it.
  void set_units(const char* dataset, const char* units);
  void set_dimensions(const char* dataset, const std::vector<const char*>& dimensions);

  /// Owns an identifier of any kind.
  class Id {
   public:
    explicit Id(hid_t id) : id_(id) {}
    ~Id() {
      if (id_ >= 0) H5Idec_ref(id_);
    }
    Id(const Id&) = delete;
    Id& operator=(const Id&) = delete;
    operator hid_t() const { return id_; }

   private:
    hid_t id_;
  };

 private:
  using Turn = std::unique_lock<std::recursive_mutex>;

  /// The library need not be thread-safe, and all files in memory have one name, so threads take turns.
  static Turn enter_library();
  Hdf5File(Turn turn, hid_t file) : turn_(std::move(turn)), file_(file) {}

  template <class T>
  static hid_t type_of() {
    if constexpr (std::is_same_v<T, double>) return H5T_NATIVE_DOUBLE;
    if constexpr (std::is_same_v<T, float>) return H5T_NATIVE_FLOAT;
    if constexpr (std::is_same_v<T, std::int64_t>) return H5T_NATIVE_INT64;
    if constexpr (std::is_same_v<T, std::int16_t>) return H5T_NATIVE_INT16;
    if constexpr (std::is_same_v<T, std::uint16_t>) return H5T_NATIVE_UINT16;
    if constexpr (std::is_same_v<T, std::uint8_t>) return H5T_NATIVE_UINT8;
    return std::is_signed_v<T> ? H5T_NATIVE_INT32 : H5T_NATIVE_UINT32;
  }
  void read_attribute(const char* name, hid_t type, void* value) const;
  void read_dataset(const char* name, const Shape& expected, hid_t type, void* values) const;
  void read_rows(const char* name, hsize_t first, hsize_t count, hsize_t width, hid_t type,
                 void* values) const;
  void write_attribute(const char* name, hid_t type, const void* value);
  void write_dataset(const char* name, const Shape& shape, hid_t type, const void* values);
  void create_dataset(const char* name, const Shape& shape, hid_t type, hsize_t rows_at_once);
  void write_rows(const char* name, hsize_t first, hsize_t count, hid_t type, const void* values);

  Turn turn_;
  Id file_;
};

}  // namespace beadloop
