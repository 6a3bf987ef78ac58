<!-- A hanging limb that four lengthwise muscles bend in any direction. -->
<mujoco model="soft limb">
  <option timestep="0.01"/>
  <extension>
    <plugin plugin="mjgrad.soft">
      <instance name="tissue">
        <config key="flex" value="limb"/>
        <config key="young" value="1e5"/>
        <config key="poisson" value="0.3"/>
        <config key="muscles" value="north_east north_west south_west south_east"/>
        <config key="muscle_stiffness" value="2e5"/>
      </instance>
    </plugin>
  </extension>
  <default>
    <site type="box" size="0.01 0.01 0.1" group="4"/>
    <general gear="0" dyntype="filterexact" dynprm="0.03" ctrlrange="0 0.5"/>
  </default>
  <worldbody>
    <light pos="0 -1 2" dir="0 0.5 -1"/>
    <geom name="ceiling" type="box" pos="0 0 0.41" size="0.06 0.06 0.01"/>
    <body name="shoulder" pos="0 0 0.3">
      <plugin instance="tissue"/>
      <site name="north_east" pos="0.01 0.01 0"/>
      <site name="north_west" pos="-0.01 0.01 0"/>
      <site name="south_west" pos="-0.01 -0.01 0"/>
      <site name="south_east" pos="0.01 -0.01 0"/>
      <flexcomp name="limb" type="grid" dim="3" count="3 3 11" spacing="0.02 0.02 0.02"
                mass="0.3" radius="0.001" rgba="0.85 0.35 0.4 1">
        <contact contype="0" conaffinity="0"/>
        <elasticity damping="1"/> <!-- No effect; it quiets a warning of the compiler. -->
        <pin gridrange="0 0 10 2 2 10"/>
      </flexcomp>
    </body>
  </worldbody>
  <actuator>
    <general name="north_east" site="north_east"/>
    <general name="north_west" site="north_west"/>
    <general name="south_west" site="south_west"/>
    <general name="south_east" site="south_east"/>
  </actuator>
</mujoco>
