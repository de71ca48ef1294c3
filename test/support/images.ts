// Container images, made by hand, and Debian's docker-registry to serve them.
import { execFileSync, spawn } from 'node:child_process'
import { createHash, sign, X509Certificate } from 'node:crypto'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { Header, Pax } from 'tar'
import { afterAll, expect, vi } from 'vitest'
import { cacheFolder } from '../../src/protocol/home.js'
import { hostArchitecture } from '../../src/templates/architecture.js'
import { folderWith, put } from './folders.js'
import { freePort, site } from './web.js'

/** A file's contents, a folder, or the fields of a header. Paths go into the archive just as they are given. */
export type TarEntry = string | Buffer | null | { link?: string; hard?: string; bytes?: string | Buffer; mode?: number }

export function tarOf(entries: Record<string, TarEntry> | [string, TarEntry][]): Buffer {
  const blocks = (Array.isArray(entries) ? entries : Object.entries(entries)).flatMap(([path, entry]) => {
    const isContents = typeof entry === 'string' || Buffer.isBuffer(entry)
    const { link, hard, bytes = '', ...fields } = isContents ? { bytes: entry } : (entry ?? {})
    const type = entry === null ? 'Directory' : link ? 'SymbolicLink' : hard ? 'Link' : 'File'
    const [body, header] = [Buffer.from(bytes), Buffer.alloc(512)]
    const names = { path, linkpath: link ?? hard }
    const usual = { type, size: body.length, mode: entry === null ? 0o755 : 0o644, uid: 0, gid: 0, mtime: new Date(0) }
    const needsPax = new Header({ ...names, ...usual, ...fields }).encode(header)
    return [...(needsPax ? [new Pax(names).encode()] : []), header, body, Buffer.alloc(-body.length & 511)]
  })
  return Buffer.concat([...blocks, Buffer.alloc(1024)])
}

/** A whole system with no libc and no Node: the static busybox that Hutch's own runtime is made with. */
export function busyboxLayer(): Buffer {
  const cache = cacheFolder(process.env)
  const system = readdirSync(cache).find((name) => /^system-\w+$/.test(name))
  const bytes = execFileSync('tar', ['-xOf', join(cache, system, 'system.tar'), 'usr/bin/busybox'], {
    maxBuffer: 2 ** 24,
  })
  const applets = ['sh', 'cat', 'ls', 'id', 'httpd', 'find', 'stat', 'echo', 'sleep']
  return tarOf({
    'bin/busybox': { bytes, mode: 0o755 },
    ...Object.fromEntries(applets.map((name) => [`bin/${name}`, { link: 'busybox' }])),
  })
}

export const digestOf = (bytes: Buffer) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`

export interface Blob {
  mediaType: string
  bytes: Buffer
  /** What it refers to. */
  parts: Blob[]
  platform?: object
}

const blobOf = (type: string, value, parts = []): Blob => ({
  mediaType: `application/vnd.oci.image.${type}`,
  bytes: Buffer.isBuffer(value) ? value : Buffer.from(JSON.stringify(value)),
  parts,
})

const describe = ({ mediaType, bytes, platform }: Blob) => ({
  mediaType,
  digest: digestOf(bytes),
  size: bytes.length,
  platform,
})

export function imageOf(tars: Buffer[], config = {}, architecture = hostArchitecture().debian): Blob {
  const platform = { os: 'linux', architecture }
  const layers = tars.map((tar) => blobOf('layer.v1.tar+gzip', gzipSync(tar, { level: 1 })))
  const rootfs = { type: 'layers', diff_ids: tars.map(digestOf) }
  const settings = blobOf('config.v1+json', { ...platform, config, rootfs })
  const manifest = { schemaVersion: 2, config: describe(settings), layers: layers.map(describe) }
  return { ...blobOf('manifest.v1+json', manifest, [settings, ...layers]), platform }
}

export const indexOf = (...images: Blob[]): Blob =>
  blobOf('index.v1+json', { schemaVersion: 2, manifests: images.map(describe) }, images)

const partsOf = (blob: Blob): Blob[] => blob.parts.flatMap((part) => [...partsOf(part), part])

export function archiveOf(image: Blob): Buffer {
  const index = indexOf(image)
  const blobs = partsOf(index).map(({ bytes }) => [`blobs/${digestOf(bytes).replace(':', '/')}`, bytes])
  return tarOf([['oci-layout', '{"imageLayoutVersion":"1.0.0"}'], ['index.json', index.bytes], ...blobs])
}

const children = []
afterAll(() => {
  for (const child of children) child.kill('SIGKILL')
})

export const LOGIN = { username: 'ada', password: 'planted-registry-password' }

/** It takes only tokens. Its token server gives one to anyone, except for what is under private/, which needs LOGIN. */
export async function startRegistry() {
  const cwd = folderWith()
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=tokens -keyout key.pem -out cert.pem'
  execFileSync('openssl', request.split(' '), { cwd, stdio: 'pipe' })
  const x5c = [new X509Certificate(readFileSync(join(cwd, 'cert.pem'))).raw.toString('base64')]

  function tokenFor(name: string, actions: string[]): string {
    const now = Math.floor(Date.now() / 1000)
    const access = [{ type: 'repository', name, actions }]
    const signed = [
      { typ: 'JWT', alg: 'RS256', x5c },
      { iss: 'tokens', aud: 'registry', nbf: now - 60, exp: now + 3600, access },
    ]
      .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
      .join('.')
    return `${signed}.${sign('sha256', Buffer.from(signed), readFileSync(join(cwd, 'key.pem'))).toString('base64url')}`
  }
  const tokens = await site({
    '/token'({ url, headers }, response) {
      const [, name] = new URL(url, tokens.url).searchParams.get('scope').split(':')
      const isKnown = headers.authorization === `Basic ${btoa(`${LOGIN.username}:${LOGIN.password}`)}`
      response.end(JSON.stringify({ token: tokenFor(name, isKnown || !name.startsWith('private/') ? ['pull'] : []) }))
    },
  })

  const host = `127.0.0.1:${await freePort()}`
  const token = { realm: `${tokens.url}/token`, service: 'registry', issuer: 'tokens', rootcertbundle: 'cert.pem' }
  const storage = { filesystem: { rootdirectory: join(cwd, 'data') } }
  put(cwd, { 'config.yml': JSON.stringify({ version: 0.1, http: { addr: host }, storage, auth: { token } }) })
  const child = spawn('docker-registry', ['serve', 'config.yml'], {
    cwd,
    env: { PATH: process.env.PATH },
    stdio: 'ignore',
  })
  children.push(child)
  await vi.waitFor(() => fetch(`http://${host}/v2/`), 60_000)

  return {
    host,
    child,
    tokenRequests: tokens.requests,
    /** Where it keeps a blob. */
    pathOf({ bytes }: Blob): string {
      const hex = digestOf(bytes).slice('sha256:'.length)
      return join(cwd, 'data/docker/registry/v2/blobs/sha256', hex.slice(0, 2), hex, 'data')
    },
    /** Returns the name to pull it by. */
    async push(name: string, top: Blob, tag = 'latest'): Promise<string> {
      const authorization = `Bearer ${tokenFor(name, ['pull', 'push'])}`
      const send = async (method: string, path: string, blob?: Blob) => {
        const headers = { authorization, 'content-type': blob?.mediaType ?? 'application/octet-stream' }
        const response = await fetch(new URL(path, `http://${host}/v2/${name}/`), {
          method,
          headers,
          body: blob?.bytes,
        })
        expect([response.ok, await response.text()]).toEqual([true, ''])
        return response.headers.get('location')
      }
      for (const blob of partsOf(top)) {
        const digest = digestOf(blob.bytes)
        const path =
          blob.parts.length > 0 ? `manifests/${digest}` : `${await send('POST', 'blobs/uploads/')}&digest=${digest}`
        await send('PUT', path, blob)
      }
      await send('PUT', `manifests/${tag}`, top)
      return `${host}/${name}:${tag}`
    },
  }
}
