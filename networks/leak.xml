<?xml version="1.0" encoding="UTF-8"?>
<opsa-mef>
  <define-initiating-event name="Leak" event-tree="LossOfCoolant"/>

  <define-event-tree name="LossOfCoolant">
    <define-functional-event name="Injection"><label>Pumps make up the loss</label></define-functional-event>
    <define-functional-event name="Spray"><label>Spray holds the pressure</label></define-functional-event>
    <define-sequence name="Safe"/>
    <define-sequence name="Damage"><label>The core is damaged</label></define-sequence>
    <define-sequence name="Release"><label>The containment fails too</label></define-sequence>
    <initial-state>
      <fork functional-event="Injection">
        <path state="works">
          <collect-formula><not><gate name="NoInjection"/></not></collect-formula>
          <sequence name="Safe"/>
        </path>
        <path state="fails">
          <collect-formula><gate name="NoInjection"/></collect-formula>
          <fork functional-event="Spray">
            <path state="works">
              <collect-formula><not><gate name="NoSpray"/></not></collect-formula>
              <sequence name="Damage"/>
            </path>
            <path state="fails">
              <collect-formula><gate name="NoSpray"/></collect-formula>
              <sequence name="Release"/>
            </path>
          </fork>
        </path>
      </fork>
    </initial-state>
  </define-event-tree>

  <define-fault-tree name="Systems">
    <define-gate name="NoInjection">
      <or><basic-event name="Power"/><basic-event name="Valve"/><gate name="NoPump"/></or>
    </define-gate>
    <define-gate name="NoPump"><and><basic-event name="PumpA"/><basic-event name="PumpB"/></and></define-gate>
    <define-gate name="NoSpray"><or><basic-event name="Power"/><basic-event name="Nozzles"/></or></define-gate>
  </define-fault-tree>

  <model-data>
    <define-basic-event name="Power"><float value="1e-4"/></define-basic-event>
    <define-basic-event name="Valve"><float value="1e-3"/></define-basic-event>
    <define-basic-event name="PumpA"><float value="0.02"/></define-basic-event>
    <define-basic-event name="PumpB"><float value="0.02"/></define-basic-event>
    <define-basic-event name="Nozzles"><float value="0.01"/></define-basic-event>
  </model-data>
</opsa-mef>
