# A farm on one machine, with Jaeger to view its traces. docs/farm.md says how to start it.
name: redfarm

x-locked-down: &locked-down
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-redfarm: &redfarm
  <<: *locked-down
  build: { context: .., dockerfile: deploy/Dockerfile }
  tmpfs: [/tmp]
  depends_on:
    redis: { condition: service_healthy }

x-environment: &environment
  REDFARM_REDIS: &redis redis://:${REDIS_PASSWORD:?set it to a random hex string}@redis:6379
  REDFARM_WORKER_TOKEN: ${REDFARM_WORKER_TOKEN:?set it to a random string}
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4317

services:
  coordinator:
    <<: *redfarm
    command: [coordinator, --listen=0.0.0.0:7411, --view=0.0.0.0:7412]
    environment:
      <<: *environment
      REDFARM_TOKEN: ${REDFARM_TOKEN:?set it to a random string}
    ports: ["127.0.0.1:7411:7411", "127.0.0.1:7412:7412"]
    volumes: ["record:/var/lib/redfarm"]

  worker:
    <<: *redfarm
    # Add an --allow-host for each target and model, and an --allow-env for each key in `environment`.
    command: [worker, --coordinator=http://coordinator:7411, --allow-host=host.docker.internal]
    environment: *environment
    extra_hosts: ["host.docker.internal:host-gateway"]
    stop_grace_period: 35s
    deploy: { replicas: 2 }

  # These two start only with `--profile agents`, and each refuses to start without its token.
  tap:
    <<: *redfarm
    profiles: [agents]
    command: [tap, --listen=0.0.0.0:7413]
    environment:
      REDFARM_REDIS: *redis
      REDFARM_TAP_TOKEN: ${REDFARM_TAP_TOKEN:-}
      REDFARM_TAP_UPSTREAM: ${REDFARM_TAP_UPSTREAM:-https://api.openai.com}
    extra_hosts: ["host.docker.internal:host-gateway"]
    ports: ["127.0.0.1:7413:7413"]

  receiver:
    <<: *redfarm
    profiles: [agents]
    command: [receiver, --http=0.0.0.0:4318, --grpc=0.0.0.0:4317]
    environment:
      REDFARM_REDIS: *redis
      REDFARM_TRACES_TOKEN: ${REDFARM_TRACES_TOKEN:-}
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]

  redis:
    <<: *locked-down
    image: redis:7.4-alpine
    user: "999:1000"
    entrypoint: [redis-server]
    # Nothing is saved: the coordinator rebuilds the queues from its record.
    command: [--save, "", --maxmemory, 384mb, --maxmemory-policy, noeviction, --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s

  jaeger:
    <<: *locked-down
    image: jaegertracing/jaeger:2.15.0
    ports: ["127.0.0.1:16686:16686"]

volumes:
  record:
