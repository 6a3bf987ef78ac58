#include "plugin/parameters/selection.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "mjgrad/parameters.h"
#include "plugin/parameters/chart.h"
#include "plugin/parameters/property.h"
#include "plugin/parameters/setting.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/unknown_value.h"

namespace mjgrad::parameters {
namespace {

// KIND/ELEMENT/PROPERTY.SUFFIX=START, taken apart.
struct Name {
  std::string_view kind;
  std::string_view element;
  std::string_view property;
  std::optional<std::string_view> suffix;
  std::optional<std::string_view> start;
};

// Removes `mark` and what follows from `text`, and returns what followed.
std::optional<std::string_view> CutAt(char mark, std::string_view& text) {
  const std::size_t at = text.find(mark);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view rest = text.substr(at + 1);
  text = absl::StripTrailingAsciiWhitespace(text.substr(0, at));
  return rest;
}

Name Split(std::string_view text) {
  Name name = {.kind = absl::StripAsciiWhitespace(text)};
  name.property = CutAt('/', name.kind).value_or("");
  if (const std::size_t last = name.property.rfind('/');
      last != std::string_view::npos) {
    name.element = name.property.substr(0, last);
    name.property.remove_prefix(last + 1);
  }
  name.start = CutAt('=', name.property);
  name.suffix = CutAt('.', name.property);
  return name;
}

int CountElements(const mjModel* m, mjtObj type) {
  switch (type) {
    case mjOBJ_BODY:
      return static_cast<int>(m->nbody);
    case mjOBJ_GEOM:
      return static_cast<int>(m->ngeom);
    case mjOBJ_PAIR:
      return static_cast<int>(m->npair);
    case mjOBJ_JOINT:
      return static_cast<int>(m->njnt);
    case mjOBJ_TENDON:
      return static_cast<int>(m->ntendon);
    case mjOBJ_ACTUATOR:
      return static_cast<int>(m->nactuator);
    case mjOBJ_PLUGIN:
      return static_cast<int>(m->nplugin);
    case mjOBJ_SITE:
      return static_cast<int>(m->nsite);
    case mjOBJ_SENSOR:
      return static_cast<int>(m->nsensor);
    case mjOBJ_MESH:
      return static_cast<int>(m->nmesh);
    case mjOBJ_UNKNOWN:  // The model itself.
      return 1;
    default:
      RefuseUnknown("element type", type);
  }
}

std::string ElementName(const mjModel* m, mjtObj type, int id) {
  const char* name = mj_id2name(m, type, id);
  return name != nullptr ? name : absl::StrCat("#", id);
}

std::string FullName(const mjModel* m, const Property& property, int id) {
  if (property.type == mjOBJ_UNKNOWN)
    return absl::StrCat(property.kind, "/", property.name);
  return absl::StrCat(property.kind, "/", ElementName(m, property.type, id),
                      "/", property.name);
}

absl::Status UnknownKind() {
  std::string forms;
  std::string_view kind;
  for (const Property& property : AllProperties()) {
    if (property.kind == kind) {
      absl::StrAppend(&forms, "|", property.name);
      continue;
    }
    absl::StrAppend(&forms, kind.empty() ? "" : ", ", property.kind,
                    property.type == mjOBJ_UNKNOWN ? "/" : "/NAME/",
                    property.name);
    kind = property.kind;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the valid names are ", forms));
}

absl::Status UnknownElement(const mjModel* m, const Name& name, mjtObj type) {
  constexpr int kMaxListed = 100;
  const int count = CountElements(m, type);
  std::vector<std::string> names(std::min(count, kMaxListed));
  for (int id = 0; id < std::ssize(names); ++id)
    names[id] = ElementName(m, type, id);
  if (count > kMaxListed)
    names.push_back(absl::StrCat("and ", count - kMaxListed, " more"));
  return absl::InvalidArgumentError(absl::StrFormat(
      "there is no %s '%s'; the model has %s", mju_type2Str(type), name.element,
      count == 0 ? "none" : absl::StrJoin(names, ", ")));
}

// The properties of this kind that an element has, or with id −1 all of them.
std::string ValidProperties(const Source& source, std::string_view kind,
                            int id) {
  std::vector<std::string_view> names;
  for (const Property& property : AllProperties()) {
    if (property.kind != kind) continue;
    if (id < 0 || CountNumbers(source, property, id).ok())
      names.push_back(property.name);
  }
  return names.empty() ? "it has no valid properties"
                       : absl::StrCat("the valid properties are ",
                                      absl::StrJoin(names, ", "));
}

// Sets `id` to the element's, or to −1 for all.
absl::Status FindElement(const mjModel* m, const Name& name, mjtObj type,
                         int& id) {
  id = 0;
  if (name.element.empty() != (type == mjOBJ_UNKNOWN)) return UnknownKind();
  if (type == mjOBJ_UNKNOWN) return absl::OkStatus();
  id = mj_name2id(m, type, std::string(name.element).c_str());
  if (id >= 0 || name.element == "*") return absl::OkStatus();
  if (name.element.starts_with('#') &&
      absl::SimpleAtoi(name.element.substr(1), &id) && id >= 0 &&
      id < CountElements(m, type))
    return absl::OkStatus();
  return UnknownElement(m, name, type);
}

absl::Status ReadStart(std::string_view text, std::span<double> numbers) {
  const std::vector<std::string_view> words =
      absl::StrSplit(text, absl::ByAnyChar(" ,\t"), absl::SkipEmpty());
  bool valid = words.size() == numbers.size();
  for (std::size_t i = 0; valid && i < words.size(); ++i)
    valid = absl::SimpleAtod(words[i], &numbers[i]);
  if (valid) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("the starting value must be %d number%s", numbers.size(),
                      numbers.size() == 1 ? "" : "s"));
}

int FindOrAddSetting(const Source& source, const Property& property, int id,
                     std::vector<Setting>& settings) {
  for (int i = 0; i < std::ssize(settings); ++i) {
    if (settings[i].group == property.group &&
        settings[i].type == property.type && settings[i].id == id)
      return i;
  }
  settings.push_back(Setting::Read(source, property.group, property.type, id));
  return static_cast<int>(settings.size()) - 1;
}

// Chooses a property of one element, which has `count` numbers.
absl::Status Choose(const Source& source, const Name& name,
                    const Property& property, int id, int count,
                    Selection& selection) {
  std::vector<std::string_view> suffixes =
      absl::StrSplit(property.suffixes, ' ');
  suffixes.resize(count);
  std::string full_name = FullName(source.m, property, id);
  int first = property.first;
  if (name.suffix.has_value()) {
    if (count == 1 || property.chart != Chart::Kind::kIntervals)
      return absl::InvalidArgumentError("it can only be chosen whole");
    const auto found = std::ranges::find(suffixes, *name.suffix);
    if (found == suffixes.end()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the valid suffixes are ", absl::StrJoin(suffixes, ", ")));
    }
    absl::StrAppend(&full_name, ".", *found);
    first += static_cast<int>(found - suffixes.begin());
    count = 1;
  }

  const int index = FindOrAddSetting(source, property, id, selection.settings);
  Setting& setting = selection.settings[index];
  const std::span<double> numbers =
      std::span(setting.numbers).subspan(first, count);
  if (name.start.has_value())
    MJGRAD_RETURN_IF_ERROR(ReadStart(*name.start, numbers));
  Chart chart = {property.chart, {numbers.begin(), numbers.end()}, {}};
  for (int k = 0; k < count; ++k) {
    if (setting.chosen[first + k])
      return absl::InvalidArgumentError(
          absl::StrCat(full_name, " is repeated"));
    setting.chosen.set(first + k);
    if (chart.kind == Chart::Kind::kIntervals)
      chart.intervals.push_back(IntervalOf(source.m, setting, first + k));
  }
  if (const absl::Status inside = chart.CheckInside(numbers); !inside.ok()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s %s; give it another starting value, as in %s=VALUE",
                        full_name, inside.message(), full_name));
  }

  selection.list.push_back({full_name, selection.num_coordinates,
                            chart.num_coordinates(),
                            static_cast<int>(selection.labels.size()), count});
  selection.unknowns.push_back({index, first, chart});
  selection.num_coordinates += chart.num_coordinates();
  for (int k = 0; k < count; ++k) {
    selection.labels.push_back(
        count == 1 ? full_name : absl::StrCat(full_name, ".", suffixes[k]));
  }
  return absl::OkStatus();
}

// Of one element, or with id −1 of every one that has them.
absl::Status ChooseProperties(const Source& source, const Name& name,
                              std::span<const Property> properties, int id,
                              Selection& selection) {
  const mjModel* m = source.m;
  const int before = selection.size();
  const bool all = id < 0;
  const int end = all ? CountElements(m, properties[0].type) : id + 1;
  for (id = std::max(id, 0); id < end; ++id) {
    if (all && name.kind == "joint" && m->jnt_type[id] == mjJNT_FREE) continue;
    for (const Property& property : properties) {
      const absl::StatusOr<int> count = CountNumbers(source, property, id);
      if (count.ok()) {
        MJGRAD_RETURN_IF_ERROR(
            Choose(source, name, property, id, *count, selection));
      } else if (!all) {
        return absl::InvalidArgumentError(
            absl::StrCat(count.status().message(), "; ",
                         ValidProperties(source, name.kind, id)));
      }
    }
  }
  if (selection.size() > before) return absl::OkStatus();
  return absl::InvalidArgumentError("no element has this property");
}

absl::Status ParseOne(const Source& source, const Name& name,
                      Selection& selection) {
  const std::span<const Property> all = AllProperties();
  const auto kind = std::ranges::find(all, name.kind, &Property::kind);
  if (kind == all.end()) return UnknownKind();
  int id = 0;
  MJGRAD_RETURN_IF_ERROR(FindElement(source.m, name, kind->type, id));
  std::vector<Property> properties;
  for (const Property& property : all) {
    const bool named =
        property.name == name.property ||
        (name.property == "inertial" && property.group == Group::kInertial);
    if (named && property.kind == name.kind) properties.push_back(property);
  }
  if (properties.empty())
    return absl::InvalidArgumentError(ValidProperties(source, name.kind, id));
  if (properties.size() > 1 && name.start.has_value()) {
    return absl::InvalidArgumentError(
        "give starting values to mass, com and inertia one by one");
  }
  return ChooseProperties(source, name, properties, id, selection);
}

Chart ChartOf(const CustomParameters::Number& number) {
  const double unit = number.start != 0 ? std::abs(number.start) : 1;
  return {Chart::Kind::kIntervals,
          {number.start},
          {{number.low, number.high, unit}}};
}

absl::Status ChooseCustom(const CustomParameters::Number& number, int place,
                          Selection& selection) {
  if (std::ranges::count(selection.labels, number.name) > 0)
    return absl::InvalidArgumentError("it is repeated");
  selection.list.push_back({number.name, selection.num_coordinates++, 1,
                            static_cast<int>(selection.labels.size()), 1});
  selection.unknowns.push_back({Unknown::kCustom, place, ChartOf(number)});
  selection.labels.push_back(number.name);
  return absl::OkStatus();
}

// Those of an unknown, and all that follow them.
template <typename Self>
auto NumbersOf(Self& selection, const Unknown& unknown) {
  using Span = decltype(std::span(selection.custom));
  return (unknown.custom() ? Span(selection.custom)
                           : Span(selection.settings[unknown.setting].numbers))
      .subspan(unknown.first_number);
}

}  // namespace

absl::Status CheckCustom(std::span<const CustomParameters::Number> numbers) {
  for (const CustomParameters::Number& number : numbers) {
    const auto fail = [&](std::string_view reason) {
      return absl::InvalidArgumentError(
          absl::StrFormat("custom parameter '%s' %s", number.name, reason));
    };
    if (number.name.empty() ||
        number.name.find_first_of("/*=") != std::string::npos)
      return fail("needs a name without /, * or =");
    if (std::ranges::count(numbers, number.name,
                           &CustomParameters::Number::name) > 1)
      return fail("is repeated");
    const absl::Status inside = ChartOf(number).CheckInside({&number.start, 1});
    if (!inside.ok()) return fail(inside.message());
  }
  return absl::OkStatus();
}

absl::Status Selection::Parse(
    const Source& source, std::span<const std::string> names,
    std::span<const CustomParameters::Number> numbers) {
  for (const CustomParameters::Number& number : numbers)
    custom.push_back(number.start);
  for (const std::string& name : names) {
    const auto number =
        std::ranges::find(numbers, name, &CustomParameters::Number::name);
    const absl::Status status =
        number != numbers.end()
            ? ChooseCustom(*number, number - numbers.begin(), *this)
            : ParseOne(source, Split(name), *this);
    if (status.ok()) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("parameter '%s': %s", name, status.message()));
  }
  return MoveAll(std::vector<double>(num_coordinates));
}

void Selection::Reread(const Source& source) {
  for (Setting& setting : settings) {
    Setting read =
        Setting::Read(source, setting.group, setting.type, setting.id);
    read.chosen = setting.chosen;
    for (int k = 0; k < kMaxNumbers; ++k) {
      if (read.chosen[k]) read.numbers[k] = setting.numbers[k];
    }
    setting = read;
  }
}

void Selection::Move(int parameter, std::span<const double> coordinates) {
  const Unknown& unknown = unknowns[parameter];
  unknown.chart.Evaluate(coordinates.subspan(list[parameter].first_coordinate),
                         NumbersOf(*this, unknown));
}

absl::Status Selection::MoveAll(std::span<const double> coordinates) {
  for (int i = 0; i < size(); ++i) {
    Move(i, coordinates);
    const absl::Status inside = unknowns[i].chart.CheckInside(values(i));
    if (inside.ok()) continue;
    return absl::OutOfRangeError(
        absl::StrFormat("the coordinates are too large: after rounding, %s %s",
                        list[i].name, inside.message()));
  }
  return absl::OkStatus();
}

std::span<const double> Selection::values(int parameter) const {
  const Unknown& unknown = unknowns[parameter];
  return NumbersOf(*this, unknown).first(unknown.chart.num_values());
}

}  // namespace mjgrad::parameters
