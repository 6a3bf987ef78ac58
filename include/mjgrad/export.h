// Marks the symbols that libmjgrad exports. Valid C and C++.

#ifndef MJGRAD_EXPORT_H_
#define MJGRAD_EXPORT_H_

#define MJGRAD_API __attribute__((visibility("default")))

#endif  // MJGRAD_EXPORT_H_
