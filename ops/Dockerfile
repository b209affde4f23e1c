FROM python:3.11-slim
COPY pyproject.toml README.md LICENSE requirements.lock /source/
COPY pondpool /source/pondpool
RUN pip install --no-cache-dir -c /source/requirements.lock /source \
    && rm -r /source \
    # A named volume copies this mode, and so suits whichever user compose runs us as.
    && install -d -m 1777 /var/lib/pondpool
ENV PONDPOOL_HOME=/var/lib/pondpool HOME=/history
USER nobody
ENTRYPOINT ["pondpool"]
CMD ["serve"]
