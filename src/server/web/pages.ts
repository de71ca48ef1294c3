// The app's own files. They hold nothing of anyone's, and so need no key.
import { randomBytes } from 'node:crypto'
import { readdirSync, readFileSync } from 'node:fs'
import { join, relative } from 'node:path'
import { gzipSync } from 'node:zlib'
import { Hono } from 'hono'
import { getMimeType } from 'hono/utils/mime'
import { APP_PATH } from '../../protocol/sandbox-names.js'
import type { Env } from '../http.js'

/** No other origin is named, so whatever reaches the page has nowhere to send anything. */
const POLICY = [
  "default-src 'none'",
  ...['script', 'connect', 'manifest', 'worker'].map((kind) => `${kind}-src 'self'`),
  "img-src 'self' blob:",
  ...['base-uri', 'form-action', 'frame-ancestors'].map((name) => `${name} 'none'`),
  "require-trusted-types-for 'script'",
  'trusted-types worker',
].join('; ')

const HEADERS = {
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'x-dns-prefetch-control': 'off',
  'cache-control': 'no-cache',
}

function filesIn(folder: string): Map<string, Buffer> {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
  const paths = entries.map(({ parentPath, name }) => join(parentPath, name))
  return new Map(paths.map((path) => [relative(folder, path), readFileSync(path)]))
}

export function pageRoutes(folder: string): Hono<Env> {
  const app = new Hono<Env>()
  const zipped = new Map<string, Buffer>()
  let files: Map<string, Buffer> | undefined

  app.on('GET', ['/', APP_PATH], (c) => c.redirect(`${APP_PATH}/`))

  app.get(`${APP_PATH}/*`, (c) => {
    files ??= filesIn(folder)
    const name = c.req.path.slice(APP_PATH.length + 1)
    const isAsset = name.startsWith('assets/')
    const bytes = name === 'index.html' ? undefined : files.get(name)
    if (!bytes && isAsset) return c.text('There is no such file.', 404, HEADERS)
    if (!bytes) {
      // Only the terminal needs it, to write style sheets.
      const nonce = randomBytes(16).toString('base64')
      const policy = `${POLICY}; style-src 'self' 'nonce-${nonce}'`
      const page = `${files.get('index.html')}`.replace('STYLE_NONCE', nonce)
      return c.html(page, 200, { ...HEADERS, 'content-security-policy': policy })
    }
    const zips = /\bgzip\b/.test(c.req.header('accept-encoding') ?? '')
    if (zips && !zipped.has(name)) zipped.set(name, gzipSync(bytes))
    return c.body(new Uint8Array((zips && zipped.get(name)) || bytes), 200, {
      ...HEADERS,
      ...(isAsset && { 'cache-control': 'max-age=31536000, immutable' }),
      ...(zips && { 'content-encoding': 'gzip' }),
      'content-type': getMimeType(name) ?? 'application/octet-stream',
      'content-security-policy': POLICY,
      vary: 'accept-encoding',
    })
  })

  return app
}
