// The vendor's compiler: finding it, telling one installation from another, and running it.
#pragma once

#include <optional>

#include "support/error.h"
#include "support/process.h"

namespace omforge {

// By CANN's environment, PATH, then the usual folders. It is never omforge under another name.
std::optional<std::filesystem::path> find_vendor_atc();

bool is_omforge(const std::filesystem::path& program);

// Whether this process was started by an omforge that took it for the vendor's compiler, as it will a script
// named atc that calls omforge. The search then goes on from here, and must not end in a slow file.
bool standing_in_for_vendor();

// The files and folders that decide what this compiler makes: itself, its versions, custom operator packages
// and tuning banks. Most will not exist.
std::vector<std::filesystem::path> vendor_installation(const std::filesystem::path& atc);

// The environment variables that change what it makes. omforge heeds the last too.
inline constexpr const char* steering_variables[] = {"AUTOFUSE_FLAGS", "IGNORE_INFER_ERROR",
                                                     "OP_NO_REUSE_MEM"};

struct VendorRun {
  std::filesystem::path atc;
  Exit exit;
  std::string log;  // its last part, without the banners

  bool succeeded() const { return exit.status == 0 && exit.signal == 0; }
  // Whether it crashed or its parser failed, so that another form of the model might pass.
  bool stumbled_on_model() const;
  Error failure() const;
};

// Shows the compiler's output as it comes, but for atc's banners: scripts must see one verdict, the last.
VendorRun run_vendor(const std::filesystem::path& atc, const std::vector<std::string>& arguments,
                     const std::filesystem::path& folder, const TextSink& show);

}  // namespace omforge
