# mrclab and the tools that it uses, for CI. A lab needs `docker run --privileged`, and uses the host's kernel.
# docs/machines.md has the commands.
ARG BASE=debian:13-slim
FROM $BASE
COPY . /tmp/mrclab
RUN sh /tmp/mrclab/provision/install.sh && apt-get clean && rm -rf /tmp/mrclab /root/.cache /var/lib/apt/lists/*
ENV LANG=C.UTF-8
WORKDIR /work
CMD ["mrclab", "doctor"]
