<!-- Balls, capsules and a box bounce in a walled yard: a scene for mjgrad view. -->
<mujoco model="playground">
  <extension>
    <plugin plugin="mjgrad.impact">
      <instance name="impacts"><config key="restitution" value="0.9"/></instance>
    </plugin>
  </extension>

  <statistic center="0 0 0.4" extent="1.7" meansize="0.1"/>
  <visual>
    <global azimuth="110" elevation="-22"/>
    <headlight ambient="0.4 0.4 0.4" diffuse="0.4 0.4 0.4"/>
  </visual>

  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.45 0.58 0.75" rgb2="0.9 0.93 0.97"
             width="32" height="192"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1="0.22 0.27 0.34"
             rgb2="0.27 0.33 0.41" width="64" height="64"/>
    <material name="tiles" texture="tiles" texrepeat="2 2" texuniform="true"/>
  </asset>

  <default>
    <geom condim="1"/>
    <default class="wall">
      <geom type="plane" size="1 1 1" group="3"/>
    </default>
  </default>

  <worldbody>
    <plugin instance="impacts"/>
    <light pos="1 -2 4" dir="-1 2 -4" diffuse="0.6 0.6 0.6"/>
    <geom name="floor" type="plane" size="0 0 0.1" material="tiles"/>
    <geom name="west" class="wall" pos="-1.2 0 0" zaxis="1 0 0"/>
    <geom name="east" class="wall" pos="1.2 0 0" zaxis="-1 0 0"/>
    <geom name="south" class="wall" pos="0 -0.8 0" zaxis="0 1 0"/>
    <geom name="north" class="wall" pos="0 0.8 0" zaxis="0 -1 0"/>
    <geom name="dome" size="0.3" pos="0 0.1 -0.12" rgba="0.8 0.82 0.85 1"/>

    <body name="blue" pos="0.03 0.08 1.1">
      <freejoint/>
      <geom name="blue" size="0.09" rgba="0.2 0.6 0.95 1"/>
    </body>
    <body name="orange" pos="-0.75 -0.1 0.9">
      <freejoint/>
      <geom name="orange" size="0.11" rgba="0.95 0.6 0.1 1"/>
    </body>
    <body name="white" pos="0.3 -0.45 1.3">
      <freejoint/>
      <geom name="white" size="0.07" rgba="0.95 0.95 0.9 1"/>
    </body>
    <body name="green" pos="-0.35 -0.4 1" euler="20 65 0">
      <freejoint/>
      <geom name="green" type="capsule" size="0.05 0.13" rgba="0.1 0.75 0.5 1"/>
    </body>
    <body name="pink" pos="-0.5 0.5 1.2" euler="60 10 0">
      <freejoint/>
      <geom name="pink" type="capsule" size="0.06 0.1" rgba="0.9 0.5 0.7 1"/>
    </body>
    <body name="red" pos="0.75 0.2 1" euler="20 30 10">
      <freejoint/>
      <geom name="red" type="box" size="0.08 0.11 0.06" rgba="0.9 0.3 0.2 1"/>
    </body>
  </worldbody>
</mujoco>
