# What the test adds to docker-compose.yml: the scripted model, and a way to reach the replica.
services:
  model:
    image: ${LEGWORK_IMAGE}
    init: true
    entrypoint: [/scripted_model, "0.0.0.0:8000"]
    healthcheck: { disable: true }
    volumes:
      - ${SCRIPTED_MODEL}:/scripted_model:ro
  replica:
    ports:
      - 127.0.0.1::50051
