# docker build -t saker . && docker run -p 127.0.0.1:8777:8777 -v saker:/models saker
FROM debian:12-slim AS build
WORKDIR /source
COPY tools/install-packages.sh tools/
RUN tools/install-packages.sh build deb
COPY . .
RUN make deb

FROM debian:12-slim
COPY --from=build /source/build/saker_*.deb /tmp/
RUN apt-get update && apt-get install --yes --no-install-recommends /tmp/saker_*.deb \
    && rm -rf /tmp/saker_*.deb /var/lib/apt/lists/* \
    && useradd saker && install --directory --owner saker /models
USER saker
ENV HF_HOME=/models/huggingface SAKER_CACHE=/models/saker
VOLUME /models
EXPOSE 8777
ENTRYPOINT ["saker"]
CMD ["serve", "--host", "0.0.0.0"]
