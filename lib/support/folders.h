// Questions about paths, and the files under a folder.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

namespace omforge {

// A regular file, or a link to one.
bool is_file(const std::filesystem::path& path);

// Whether it is a pipe, a device or a name such as /dev/stdout, which must be written to and never replaced.
bool is_stream(const std::filesystem::path& path);

// 0 if there is no such file.
int64_t size_of_file(const std::filesystem::path& path);

// Text that changes whenever the file does, even if it is given its old date again.
std::string stamp_of(const std::filesystem::path& path);

// One spelling for all the paths that a new file could be given to end up in this place.
std::filesystem::path place_of(const std::filesystem::path& path);

// By any name or link.
void refuse_to_replace(std::span<const std::filesystem::path> sources, const std::filesystem::path& output);

// Creates it and those above it, if they are missing.
void make_folder(const std::filesystem::path& folder);

// At any depth, relative to the folder and in order. A folder that is missing has none.
std::vector<std::filesystem::path> files_under(const std::filesystem::path& folder);

// Creates missing folders, and replaces the target whole or not at all.
void move_whole(const std::filesystem::path& source, const std::filesystem::path& target);

}  // namespace omforge
