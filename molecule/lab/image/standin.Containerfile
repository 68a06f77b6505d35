# A lab node that behaves like bare EL8, from the Debian root that fxlab/bootstrap.py makes.
ARG BASE
FROM ${BASE}

ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin
COPY image /build/
COPY fxlab/standin /build/standin
RUN cd /build \
    && sh standin-identity.sh \
    && python3 -m standin \
    && sh standin-strip.sh \
    && sh node.sh \
    && rm -r /build

STOPSIGNAL SIGRTMIN+3
CMD ["/usr/lib/systemd/systemd"]
