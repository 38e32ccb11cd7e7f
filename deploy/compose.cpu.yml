# docker compose -f docker-compose.yml -f deploy/compose.cpu.yml up
services:
  foveate:
    build:
      target: cpu
    image: foveate:cpu
    deploy: !reset null
