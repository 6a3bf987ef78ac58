// Draws SVG pictures. Coordinates are pixels from the top left.

#ifndef MJGRAD_TOOLS_SUPPORT_SVG_H_
#define MJGRAD_TOOLS_SUPPORT_SVG_H_

#include <span>
#include <string>
#include <string_view>

namespace mjgrad::tools {

struct Point {
  double x = 0;
  double y = 0;
};

// Okabe and Ito's palette, which colour-blind readers can tell apart.
inline constexpr char kBlue[] = "#0072b2";
inline constexpr char kRed[] = "#d55e00";
inline constexpr char kGreen[] = "#009e73";
inline constexpr char kOrange[] = "#e69f00";
inline constexpr char kPurple[] = "#cc79a7";
inline constexpr char kInk[] = "#222222";
inline constexpr char kGrey[] = "#888888";

struct Pen {
  std::string stroke = kInk;
  std::string fill = "none";
  double width = 1;
  bool dashed = false;
};

struct Font {
  enum class Anchor { kStart, kMiddle, kEnd };

  double size = 12;
  Anchor anchor = Anchor::kStart;
  std::string color = kInk;
  bool bold = false;
  bool vertical = false;  // Reads upwards.
};

class Svg {
 public:
  // A white page.
  Svg(double width, double height);

  void Line(Point from, Point to, const Pen& pen);
  void Polyline(std::span<const Point> points, const Pen& pen);
  void Rectangle(Point corner, double width, double height, const Pen& pen);
  void Circle(Point center, double radius, const Pen& pen);

  // `at` is on the baseline. Any bytes are safe: markup is escaped, and what
  // XML cannot hold becomes U+FFFD.
  void Text(Point at, std::string_view text, const Font& font = {});

  std::string ToString() const;

 private:
  std::string elements_;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_SUPPORT_SVG_H_
