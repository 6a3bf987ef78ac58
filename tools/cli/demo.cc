// mjgrad demo NAME --out DIR

#include "tools/cli/demo.h"

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/cli/command.h"
#include "tools/support/atomic_file.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

struct DemoEntry {
  std::string summary;
  Demo run;
};

std::map<std::string, DemoEntry>& Demos() {
  static auto* const kDemos = new std::map<std::string, DemoEntry>();
  return *kDemos;
}

class DemoCommand : public Command {
 public:
  std::vector<Argument> Arguments() override {
    return {{"NAME", &name_, "One of the demos below"},
            {"--out", &out_, "Folder for the pictures and other results"}};
  }

  std::string Footer() const override {
    std::string list = "Demos:";
    for (const auto& [name, demo] : Demos()) {
      absl::StrAppend(&list, "\n  ", name, ": ", demo.summary);
    }
    return list;
  }

  int Run() override {
    const auto demo = Demos().find(name_);
    if (demo == Demos().end()) {
      throw Error(absl::StrCat("there is no demo '", name_, "'. ", Footer()));
    }
    demo->second.run(out_);
    return 0;
  }

 private:
  std::string name_;
  std::string out_ = ".";
};

const bool kDemoRegistered = RegisterCommand<DemoCommand>(
    "demo", "Run a worked example and draw it as SVG");

}  // namespace

bool RegisterDemo(const std::string& name, const std::string& summary,
                  Demo demo) {
  return Demos().emplace(name, DemoEntry{summary, demo}).second;
}

void SavePicture(const std::filesystem::path& path, const std::string& svg) {
  WriteFileAtomically(path, svg);
  absl::PrintF("Wrote %s\n", path.string());
}

}  // namespace mjgrad::tools
