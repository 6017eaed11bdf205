apiVersion: v2
name: weir
description: A cluster of Weir, the message broker that RabbitMQ's clients use unchanged
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
