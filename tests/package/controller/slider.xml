<!-- A 2 kg mass on a rail, with one motor. -->
<mujoco>
  <extension>
    <plugin plugin="mjgrad.impact"><instance name="impacts"/></plugin>
  </extension>
  <option timestep="0.01"/>
  <worldbody>
    <plugin instance="impacts"/>
    <body>
      <joint name="rail" type="slide" axis="1 0 0"/>
      <geom size="0.1" mass="2"/>
    </body>
  </worldbody>
  <actuator><motor joint="rail"/></actuator>
</mujoco>
