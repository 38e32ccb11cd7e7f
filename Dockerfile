ARG BASE=python:3.12-slim-bookworm

FROM ${BASE} AS requirements
ARG GPU_EXTRA=gpu
WORKDIR /source
COPY pyproject.toml deploy/requirements.py ./
RUN python3 requirements.py grpc,otel > cpu.txt && python3 requirements.py "grpc,otel,${GPU_EXTRA}" > gpu.txt

FROM ${BASE} AS wheel
WORKDIR /source
COPY . .
RUN python3 -m pip wheel --no-cache-dir --no-deps --wheel-dir /wheel .

# The dependencies come before the source, so that an edit does not download them again. They are
# installed where they will run, so that a build holds only one copy of them.
FROM ${BASE} AS cpu-dependencies
RUN useradd --uid 10001 --create-home foveate && python3 -m venv /opt/foveate
ENV PATH=/opt/foveate/bin:$PATH
COPY --from=requirements /source/cpu.txt /opt/
RUN pip install --no-cache-dir -r /opt/cpu.txt
ENV FOVEATE_HOST=0.0.0.0 FOVEATE_PORT=8000 FOVEATE_GRPC_PORT=8001
WORKDIR /home/foveate
# This holds the models, the engines and the compiled kernels.
VOLUME /home/foveate
EXPOSE 8000 8001
# A first engine build can take many minutes on a small GPU.
HEALTHCHECK --interval=10s --timeout=5s --start-period=20m CMD ["python3", "/opt/healthcheck.py"]
ENTRYPOINT ["foveate"]
CMD ["serve"]

# CUDA and TensorRT come as wheels, so the host needs only a driver.
FROM cpu-dependencies AS gpu-dependencies
COPY --from=requirements /source/gpu.txt /opt/
RUN pip install --no-cache-dir -r /opt/gpu.txt

FROM cpu-dependencies AS cpu
COPY --chown=10001 deploy/healthcheck.py /opt/
COPY --from=wheel /wheel /opt/wheel
RUN pip install --no-cache-dir --no-deps /opt/wheel/*.whl
USER 10001
ENV HOME=/home/foveate FOVEATE_DEVICE=cpu

FROM gpu-dependencies AS gpu
COPY --chown=10001 deploy/healthcheck.py /opt/
COPY --from=wheel /wheel /opt/wheel
RUN pip install --no-cache-dir --no-deps /opt/wheel/*.whl
USER 10001
# NVDEC, which decodes HEIC, needs `video`.
ENV HOME=/home/foveate FOVEATE_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
# GKE mounts the driver here, and does not tell the loader.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 PATH=$PATH:/usr/local/nvidia/bin
