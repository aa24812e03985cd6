topology: ring
description: Each agent talks to the one before it and the one after.
agents:
  - orion
  - lumeyon
  - lyra
  - keystone
  - sentinel
  - vanguard
  - carina
  - pulsar
  - cadence
  - rhino
edges:
  - [orion, lumeyon]
  - [lumeyon, lyra]
  - [lyra, keystone]
  - [keystone, sentinel]
  - [sentinel, vanguard]
  - [vanguard, carina]
  - [carina, pulsar]
  - [pulsar, cadence]
  - [cadence, rhino]
  - [rhino, orion]
