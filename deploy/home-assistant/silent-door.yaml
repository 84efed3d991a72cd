blueprint:
  name: veinlock door has gone silent
  description: >-
    Acts when a door has been out of touch for a while, and so can raise no alarm.
    The actions can use the variable `door`.
  domain: automation
  input:
    sensor:
      name: The door's Fault sensor
      selector:
        entity:
          filter:
            integration: mqtt
            domain: binary_sensor
            device_class: problem
    patience:
      name: Silent for
      description: Long enough for the door to restart.
      default:
        minutes: 5
      selector:
        duration:
    actions:
      name: Actions
      selector:
        action:

mode: restart
triggers:
  - trigger: state
    entity_id: !input sensor
    to: unavailable
  # The door may have gone silent while Home Assistant was down.
  - trigger: homeassistant
    event: start
variables:
  sensor: !input sensor
  door: "{{ device_attr(sensor, 'name') }}"
actions:
  - wait_template: "{{ has_value(sensor) }}"
    timeout: !input patience
  - condition: template
    value_template: "{{ not wait.completed }}"
  - sequence: !input actions
