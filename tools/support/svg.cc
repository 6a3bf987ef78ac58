#include "tools/support/svg.h"

#include <span>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"
#include "tools/support/markup.h"

namespace mjgrad::tools {
namespace {

std::string Attributes(const Pen& pen) {
  return absl::StrFormat(R"(stroke="%s" fill="%s" stroke-width="%g"%s)",
                         Escape(pen.stroke), Escape(pen.fill), pen.width,
                         pen.dashed ? R"( stroke-dasharray="6 4")" : "");
}

}  // namespace

Svg::Svg(double width, double height)
    : elements_(absl::StrFormat(
          R"(<svg xmlns="http://www.w3.org/2000/svg" width="%1$g" )"
          R"(height="%2$g" viewBox="0 0 %1$g %2$g" stroke-linejoin="round" )"
          "font-family=\"Helvetica, Arial, sans-serif\">\n",
          width, height)) {
  Rectangle({}, width, height, {.stroke = "none", .fill = "white"});
}

void Svg::Line(Point from, Point to, const Pen& pen) {
  const Point ends[] = {from, to};
  Polyline(ends, pen);
}

void Svg::Polyline(std::span<const Point> points, const Pen& pen) {
  std::string list;
  for (const Point& p : points) {
    absl::StrAppendFormat(&list, "%s%.1f,%.1f", list.empty() ? "" : " ", p.x,
                          p.y);
  }
  absl::StrAppendFormat(&elements_, "<polyline points=\"%s\" %s/>\n", list,
                        Attributes(pen));
}

void Svg::Rectangle(Point corner, double width, double height, const Pen& pen) {
  absl::StrAppendFormat(
      &elements_,
      "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" %s/>\n",
      corner.x, corner.y, width, height, Attributes(pen));
}

void Svg::Circle(Point center, double radius, const Pen& pen) {
  absl::StrAppendFormat(&elements_,
                        "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%.1f\" %s/>\n",
                        center.x, center.y, radius, Attributes(pen));
}

void Svg::Text(Point at, std::string_view text, const Font& font) {
  constexpr const char* kAnchors[] = {"start", "middle", "end"};
  absl::StrAppendFormat(
      &elements_,
      "<text transform=\"translate(%.1f %.1f)%s\" font-size=\"%g\" "
      "text-anchor=\"%s\" fill=\"%s\"%s>%s</text>\n",
      at.x, at.y, font.vertical ? " rotate(-90)" : "", font.size,
      kAnchors[static_cast<int>(font.anchor)], Escape(font.color),
      font.bold ? R"( font-weight="bold")" : "", Escape(text));
}

std::string Svg::ToString() const { return elements_ + "</svg>\n"; }

}  // namespace mjgrad::tools
