# serve run deploy/ray-serve.yaml
http_options: {host: 0.0.0.0, port: 8000}

applications:
  - name: foveate
    import_path: foveate.ray_serve:app
    runtime_env:
      env_vars: {FOVEATE_DEVICE: cuda}
    deployments:
      - name: foveate
        num_replicas: 2
        graceful_shutdown_timeout_s: 40
        ray_actor_options: {num_gpus: 1, num_cpus: 4}
