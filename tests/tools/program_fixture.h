// Runs programs as a user would, inside a folder whose name has a space.

#ifndef MJGRAD_TESTS_TOOLS_PROGRAM_FIXTURE_H_
#define MJGRAD_TESTS_TOOLS_PROGRAM_FIXTURE_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "tools/cli/view/process.h"
#include "tools/support/atomic_file.h"

namespace mjgrad::tools {

inline constexpr char kPendulum[] = R"(<mujoco>
  <worldbody>
    <body>
      <joint name="hinge" axis="0 1 0"/>
      <geom size="0.1" pos="0.3 0 0"/>
    </body>
  </worldbody>
  <actuator><motor name="motor" joint="hinge" ctrlrange="-1 1"/></actuator>
  <sensor><jointpos joint="hinge"/><actuatorfrc actuator="motor"/></sensor>
</mujoco>
)";

inline std::string ReadFile(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// The numbers in the row of a printed table that starts with `label`.
inline std::vector<double> Row(const std::string& table,
                               const std::string& label) {
  const std::string rest =
      table.substr(table.find("  " + label + " ") + 2 + label.size());
  std::istringstream words(rest.substr(0, rest.find('\n')));
  std::vector<double> numbers;
  for (std::string word; words >> word;) {
    if (word != "+-" && word != "s") numbers.push_back(std::stod(word));
  }
  return numbers;
}

class ProgramTest : public ::testing::Test {
 protected:
  struct Outcome {
    int status;
    std::string out, err;
  };

  void SetUp() override { std::filesystem::create_directory(folder()); }

  void TearDown() override {
    EXPECT_FALSE(std::filesystem::exists(folder() / "MUJOCO_LOG.TXT"));
  }

  std::filesystem::path folder() const { return root_.path() / "my files"; }

  void Write(const std::string& name, const std::string& contents) const {
    WriteFileAtomically(folder() / name, contents);
  }

  // The command may start with NAME=VALUE settings.
  Outcome Run(std::vector<std::string> command) const {
    command.insert(command.begin(),
                   {"/bin/sh", "-c",
                    R"(cd "$0" && exec env "$@" >../out 2>../err)", folder()});
    return {RunProgram(command), ReadFile(root_.path() / "out"),
            ReadFile(root_.path() / "err")};
  }

  Outcome Mjgrad(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), MJGRAD_PROGRAM);
    return Run(arguments);
  }

  // Status 2, with the cause on stderr and nothing on stdout.
  void ExpectRefusal(const std::vector<std::string>& arguments,
                     const char* cause) const {
    const Outcome run = Mjgrad(arguments);
    EXPECT_EQ(run.status, 2) << cause;
    EXPECT_THAT(run.err, ::testing::HasSubstr(cause));
    EXPECT_EQ(run.out, "");
  }

 private:
  TemporaryFolder root_;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TESTS_TOOLS_PROGRAM_FIXTURE_H_
