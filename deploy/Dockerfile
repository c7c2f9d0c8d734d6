# From the repository's root: docker build --file deploy/Dockerfile --tag cowatch:0.1.0 .

FROM python:3.11-bookworm AS build
# Else hnswlib is compiled for the builder's processor, and crashes on an older one.
ENV HNSWLIB_NO_NATIVE=1
COPY . /source
RUN python -m venv /opt/cowatch && /opt/cowatch/bin/pip install --no-cache-dir "/source[avro]"

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --no-create-home cowatch && install -d -o cowatch -g cowatch /state
COPY --from=build /opt/cowatch /opt/cowatch
ENV PATH=/opt/cowatch/bin:$PATH
USER 10001:10001
WORKDIR /tmp
VOLUME /state
EXPOSE 8080
ENTRYPOINT ["cowatch"]
CMD ["worker", "--state", "/state"]
