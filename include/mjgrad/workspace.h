// Scratch memory for mjgrad's calls.

#ifndef MJGRAD_WORKSPACE_H_
#define MJGRAD_WORKSPACE_H_

#include <memory>

#include "mjgrad/export.h"
#include "mjgrad/report.h"

namespace mjgrad {

// Keep one for each thread and reuse it: after the first calls, nothing is
// allocated. It holds no model values between calls, so the model may be
// edited, freed or replaced at any time.
class MJGRAD_API Workspace {
 public:
  Workspace();
  ~Workspace();
  Workspace(Workspace&&) noexcept;
  Workspace& operator=(Workspace&&) noexcept;

  // Describes the last call that used this workspace.
  const Report& report() const;

 private:
  friend class WorkspaceAccess;
  class Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace mjgrad

#endif  // MJGRAD_WORKSPACE_H_
