# docker build -t adder .
# docker run -p 127.0.0.1:8080:8080 -v adder:/home/adder/.cache adder serve MODEL --host 0.0.0.0 --api-key KEY
FROM maven:3-eclipse-temurin-25 AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv \
    && python3 -m venv /zig && /zig/bin/pip install --no-cache-dir ziglang==0.15.2
COPY . /source
RUN ZIG="/zig/bin/python -m ziglang" /source/adder package /dist \
    && mkdir /adder && tar -xzf /dist/adder-*.tar.gz -C /adder --strip-components=1

FROM debian:13-slim
RUN apt-get update && apt-get install -y --no-install-recommends ffmpeg && rm -rf /var/lib/apt/lists
RUN useradd --create-home --uid 1000 adder && install -d -o adder /home/adder/.cache
COPY --from=build /adder /opt/adder
USER adder
EXPOSE 8080
ENTRYPOINT ["/opt/adder/bin/adder"]
CMD ["--help"]
