blueprint:
  name: veinlock duress alarm
  description: >-
    Acts when someone presents a duress finger. Choose actions that nobody at the door can see or hear.
    They can use the variables `person`, `door` and `presented`.
  domain: automation
  input:
    topic:
      name: Event topic
      description: The default hears every door. For one door, put its device_id in place of the +.
      default: veinlock/+/event
      selector:
        text:
    actions:
      name: Actions
      selector:
        action:

mode: parallel
max: 100
# The topic, not the event entity, so that no alarm depends on discovery or on the door being available.
triggers:
  - trigger: mqtt
    topic: !input topic
    qos: 1
    value_template: "{{ value_json.event_type }}"
    payload: duress
variables:
  person: "{{ trigger.payload_json.person }}"
  door: "{{ trigger.topic.split('/')[1] }}"
  presented: "{{ trigger.payload_json.time | timestamp_local }}"
actions: !input actions
