// The result of a call. Nothing in mjgrad throws.

#ifndef MJGRAD_STATUS_H_
#define MJGRAD_STATUS_H_

#include <string>
#include <utility>

namespace mjgrad {

class [[nodiscard]] Status {
 public:
  // Success.
  Status() = default;

  // Failure. `message` must not be empty.
  explicit Status(std::string message) : message_(std::move(message)) {}

  bool ok() const { return message_.empty(); }

  // The cause, naming the MJCF element and the remedy where there is one.
  const std::string& message() const { return message_; }

 private:
  std::string message_;
};

}  // namespace mjgrad

#endif  // MJGRAD_STATUS_H_
