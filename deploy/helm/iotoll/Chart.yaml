apiVersion: v2
name: iotoll
description: Measures how much CPU disk I/O costs on each node, by pod and volume
version: 0.2.0
appVersion: 0.2.0
