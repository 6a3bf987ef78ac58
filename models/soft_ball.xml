<!-- A soft ball that bounces on the floor. -->
<mujoco model="soft ball">
  <option timestep="0.004"/>
  <extension>
    <plugin plugin="mjgrad.soft">
      <instance name="rubber">
        <config key="flex" value="ball"/>
        <config key="young" value="2e4"/>
        <config key="poisson" value="0.3"/>
        <config key="contact" value="penalty"/>
        <config key="contact_stiffness" value="2e3"/>
      </instance>
    </plugin>
  </extension>
  <worldbody>
    <light pos="0 -1 2" dir="0 0.5 -1"/>
    <geom name="floor" type="plane" size="2 2 0.1" friction="0.5"/>
    <body name="origin" pos="0 0 0.3">
      <plugin instance="rubber"/>
      <flexcomp name="ball" type="ellipsoid" dim="3" count="5 5 5" spacing="0.025 0.025 0.025"
                mass="0.5" radius="0.001" rgba="0.2 0.5 0.9 1">
        <contact contype="0" conaffinity="0" friction="0.5"/>
        <elasticity damping="1"/> <!-- No effect; it quiets a warning of the compiler. -->
      </flexcomp>
    </body>
  </worldbody>
</mujoco>
