FROM base AS build
WORKDIR /build
RUN npm install --no-audit marked@12.0.2
COPY page.md .
RUN node_modules/.bin/marked --input page.md --output index.html

FROM base
WORKDIR /srv
COPY --from=build /build/index.html .
COPY server.mjs .
USER user
EXPOSE 3000
CMD ["node", "server.mjs"]
