FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/meshgov && /opt/meshgov/bin/pip install --no-cache-dir --constraint constraints.txt '.[all]'

FROM python:3.11-slim
COPY --from=build /opt/meshgov /opt/meshgov
RUN useradd --system --uid 10001 meshgov && install -d -o meshgov -m 700 /var/lib/meshgov
USER meshgov
WORKDIR /var/lib/meshgov
ENV PATH=/opt/meshgov/bin:$PATH MESHGOV_HOME=/var/lib/meshgov
EXPOSE 8000
CMD ["meshgov", "serve", "--host", "0.0.0.0"]
