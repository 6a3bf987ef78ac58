<!-- A 6-joint arm whose open gripper surrounds a can, and a shelf to put it on.
     The keyframes are a first guess at the motion: it lifts the can, and drops
     it where it stood. -->
<mujoco model="pick and place">
  <option timestep="0.004" integrator="implicitfast" cone="elliptic" impratio="10"/>
  <default>
    <default class="arm">
      <joint armature="0.1" damping="1"/>
      <geom type="capsule" size="0.03" contype="0" conaffinity="0" rgba="0.8 0.82 0.85 1"/>
      <position kp="400" kv="20" ctrlrange="-1.5 1.5"/>
      <default class="finger">
        <joint type="slide" armature="0.2" damping="20"/>
        <geom type="box" size="0.012 0.004 0.02" mass="0.05" contype="2" conaffinity="1"
              rgba="0.2 0.2 0.2 1"/>
      </default>
    </default>
  </default>
  <worldbody>
    <light pos="0.3 -1 2"/>
    <geom name="table" type="box" size="0.5 0.5 0.02" pos="0.3 0 -0.02" rgba="0.7 0.6 0.5 1"/>
    <geom name="shelf" type="box" size="0.08 0.07 0.02" pos="0.34 0.27 0.02" rgba="0.5 0.4 0.3 1"/>
    <site name="goal" pos="0.34 0.27 0.08" size="0.005" rgba="0 0.6 0.45 1"/>
    <body name="base" childclass="arm" gravcomp="1">
      <joint name="waist" axis="0 0 1"/>
      <geom fromto="0 0 0.03 0 0 0.1" mass="2"/>
      <body name="upper arm" pos="0 0 0.1" gravcomp="1">
        <joint name="shoulder" axis="0 1 0"/>
        <geom fromto="0 0 0 0.1 0 0.3" mass="1.5"/>
        <body name="elbow" pos="0.1 0 0.3" gravcomp="1">
          <joint name="elbow" axis="0 1 0"/>
          <geom fromto="0 0 0 0.15 0 -0.075" mass="0.8"/>
          <body name="forearm" pos="0.15 0 -0.075" gravcomp="1">
            <joint name="twist" axis="2 0 -1"/>
            <geom fromto="0 0 0 0.15 0 -0.075" size="0.025" mass="0.5"/>
            <body name="wrist" pos="0.15 0 -0.075" gravcomp="1">
              <joint name="pitch" axis="0 1 0"/>
              <geom fromto="0 0 0 0 0 -0.1" size="0.02" mass="0.3"/>
              <body name="hand" pos="0 0 -0.13" gravcomp="1">
                <joint name="roll" axis="0 0 1"/>
                <geom type="box" size="0.015 0.05 0.01" mass="0.2"/>
                <body name="left finger" pos="0 0.039 -0.065" gravcomp="1">
                  <joint name="left" class="finger" axis="0 -1 0"/>
                  <geom name="left pad" class="finger"/>
                  <geom fromto="0 0 0.02 0 0 0.06" size="0.004" mass="0.01"/>
                </body>
                <body name="right finger" pos="0 -0.039 -0.065" gravcomp="1">
                  <joint name="right" class="finger" axis="0 1 0"/>
                  <geom name="right pad" class="finger"/>
                  <geom fromto="0 0 0.02 0 0 0.06" size="0.004" mass="0.01"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
    <body name="can" pos="0.4 0 0.0399">
      <freejoint/>
      <geom name="can" type="cylinder" size="0.025 0.04" mass="0.15" rgba="0.84 0.37 0 1"/>
    </body>
  </worldbody>
  <tendon>
    <fixed name="grip">
      <joint joint="left" coef="0.5"/>
      <joint joint="right" coef="0.5"/>
    </fixed>
  </tendon>
  <equality>
    <joint joint1="left" joint2="right"/>
  </equality>
  <actuator>
    <position name="waist" joint="waist" class="arm"/>
    <position name="shoulder" joint="shoulder" class="arm"/>
    <position name="elbow" joint="elbow" class="arm"/>
    <position name="twist" joint="twist" class="arm"/>
    <position name="pitch" joint="pitch" class="arm"/>
    <position name="roll" joint="roll" class="arm"/>
    <position name="grip" tendon="grip" kp="1000" ctrlrange="-0.01 0.04"/>
  </actuator>
  <keyframe>
    <key name="open" time="0" ctrl="0 0 0 0 0 0 0"/>
    <key name="closed" time="0.2" ctrl="0 0 0 0 0 0 0.03"/>
    <key name="lifted" time="0.5" ctrl="0 -0.1 -0.15 0 0.25 0 0.03"/>
    <key name="above" time="0.9" ctrl="0 -0.1 -0.15 0 0.25 0 0.03"/>
    <key name="lowered" time="1.2" ctrl="0 -0.1 -0.15 0 0.25 0 0.03"/>
    <key name="released" time="1.4" ctrl="0 -0.1 -0.15 0 0.25 0 0"/>
  </keyframe>
</mujoco>
