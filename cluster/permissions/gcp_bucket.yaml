title: pmt-ray bucket
description: Keeps runs in a bucket. Grant it on the bucket.
stage: GA
includedPermissions:
  - storage.buckets.get
  - storage.objects.create
  - storage.objects.delete
  - storage.objects.get
  - storage.objects.list
