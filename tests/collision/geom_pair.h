// Two geoms that a test places freely, and differences through their collider.

#ifndef MJGRAD_TESTS_COLLISION_GEOM_PAIR_H_
#define MJGRAD_TESTS_COLLISION_GEOM_PAIR_H_

#include <mujoco/mujoco.h>

#include <array>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "plugin/collision/contact_geometry.h"
#include "tests/support/models.h"

namespace mjgrad::testing {

// The distance, the position and the frame, as in mjContact.
using ContactNumbers = std::array<double, 13>;

ContactNumbers NumbersOf(const mjContact& contact);
ContactNumbers NumbersOf(const ContactGeometry<double>& contact);

// The largest difference of an entry; infinite if any is not finite.
double Difference(const ContactNumbers& a, const ContactNumbers& b);

// The rates of a geom's position, orientation and size.
struct GeomRate {
  Vec3d velocity;
  Vec3d spin;
  Vec3d growth;
};
using Motion = std::array<GeomRate, 2>;

class GeomPair {
 public:
  // Shapes are MJCF geom types, or the meshes "rock", "brick" and "drum", or
  // the height fields "hills" and "flat". Give them in MuJoCo's order of types.
  GeomPair(const std::string& first, const std::string& second,
           double margin = 0);

  mjModel* m() const { return scene_.m(); }
  mjData* d() const { return scene_.d(); }
  GeomState<double> State(int geom) const {
    return GeomStateOf(m(), d(), geom);
  }

  // Each of these leaves the contacts of the new poses in d().
  void Place(int geom, const Pose<double>& pose);

  // Turns the second geom's body by `rotation` and brings it toward `target`
  // against `direction`, until it is `depth` past its first contact.
  void Approach(const Mat3& rotation, const Vec3d& target,
                const Vec3d& direction, double depth);
  void PlaceAtRandom(double depth);

  // Nearly face to face or edge to face: a random yaw and quarter turns, tilted
  // by `tilt` radians.
  void PlaceNearlyAligned(double tilt, double depth);

  Motion RandomMotion();

  // The geom after moving for `time`.
  GeomState<double> Moved(int geom, const Motion& motion, double time) const;

  ContactGeometry<double> Evaluate(const ContactFeature& feature) const {
    return EvaluateContact(m(), feature, State(0), State(1));
  }

  // The rate of the contact, from EvaluateContact<Var>.
  ContactNumbers Rate(const ContactFeature& feature,
                      const Motion& motion) const;

  // The same by central differences through mj_collision. An approximate
  // contact is identified and evaluated anew at each pose. Returns nothing if
  // the contacts jump or have a kink within the step.
  std::optional<ContactNumbers> DifferencedRate(int index, bool approximate,
                                                const Motion& motion);

  // Writes `contact` over d()->contact[index].
  void Overwrite(int index, const ContactGeometry<double>& contact) const;

  Vec3d RandomVector();

 private:
  void Set(int geom, const GeomState<double>& state) const;

  Scene scene_;
  std::array<Mat3, 2> in_body_;  // The compiler turns meshes.
  std::mt19937 random_;
};

}  // namespace mjgrad::testing

#endif  // MJGRAD_TESTS_COLLISION_GEOM_PAIR_H_
