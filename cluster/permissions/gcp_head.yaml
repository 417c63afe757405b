title: pmt-ray head
description: Starts, labels and ends workers. Grant it on the project.
stage: GA
includedPermissions:
  - compute.disks.create
  - compute.instances.create
  - compute.instances.delete
  - compute.instances.get
  - compute.instances.list
  - compute.instances.setLabels
  - compute.instances.setServiceAccount
  - compute.subnetworks.use
  - compute.subnetworks.useExternalIp
  - compute.zoneOperations.get
