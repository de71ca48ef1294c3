// The client's side of the OCI distribution protocol, as far as pulling goes.
import type { IncomingMessage } from 'node:http'
import * as z from 'zod'
import { HutchError } from '../../protocol/errors.js'
import { inline } from '../../protocol/plain-text.js'
import { type Content, hashOf, type Spool } from '../files/spool.js'
import { type BlobSource, invalidImage, parseJson } from './image.js'
import type { Reference } from './reference.js'

const MANIFEST_TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ')

const MAX_DOCUMENT_BYTES = 4 * 2 ** 20

const tokenSchema = z.object({ token: z.string(), access_token: z.string() }).partial()

export interface RegistryAccess {
  /** Where the registry is served. */
  url: URL
  /** `user:password`, if there is a login for it. */
  login(): Promise<string | undefined>
  /** Follows redirects, and sends `authorization` to none but the origin of `url`. */
  get(url: URL, headers: Record<string, string>): Promise<IncomingMessage>
}

export function registrySource({ registry, repository, version }: Reference, access: RegistryAccess): BlobSource {
  const name = `${registry}/${repository}${version.includes(':') ? '@' : ':'}${version}`
  let authorization: Record<string, string> = {}

  const refusal = (status: number | undefined, path: string): HutchError => {
    if (status === 404)
      return new HutchError(
        'not_found',
        `The registry has no ${path.includes(version) ? 'image' : `${path} of`} ${name}.`,
        'Check its name and its tag.',
      )
    const message = `The registry answered ${status} for ${name}.`
    if (status === 429) return new HutchError('rate_limited', message, 'Try again later, or with a login.')
    if (status !== 401 && status !== 403) return new HutchError('connection_refused', message, 'Try again later.')
    return new HutchError(
      'unauthorized',
      message,
      `Check its name, and the login of "${registry}" under templates.registries in config.yaml.`,
    )
  }

  async function read(response: IncomingMessage, path: string, maxBytes: number, spool: Spool): Promise<Content> {
    try {
      if (response.statusCode !== 200) throw refusal(response.statusCode, path)
      const content = spool.begin()
      for await (const bytes of response) {
        if (content.size + bytes.length > maxBytes) throw invalidImage(name, `has more in ${path} than it should`)
        content.append(bytes)
      }
      return content
    } catch (error) {
      if (error instanceof HutchError || !response.errored) throw error
      throw new HutchError('connection_refused', `The download of ${name} was cut off.`, 'Try again.')
    } finally {
      response.destroy()
    }
  }

  async function answer(challenge: string, spool: Spool): Promise<Record<string, string>> {
    const login = await access.login()
    const basic: Record<string, string> = login
      ? { authorization: `Basic ${Buffer.from(login).toString('base64')}` }
      : {}
    if (!/^bearer /i.test(challenge)) return basic
    const field = (key: string): string | undefined => new RegExp(`\\b${key}="([^"]*)"`, 'i').exec(challenge)?.[1]
    const realm = URL.canParse(field('realm') ?? '') ? new URL(field('realm') ?? '') : undefined
    // A login that was given for HTTPS never travels without it.
    if (!realm || ![access.url.protocol, 'https:'].includes(realm.protocol)) {
      throw invalidImage(name, `is in a registry that has its tokens at "${inline(field('realm') ?? '')}"`)
    }
    if (field('service')) realm.searchParams.set('service', field('service') ?? '')
    realm.searchParams.set('scope', `repository:${repository}:pull`)
    const reply = await read(await access.get(realm, basic), 'token', MAX_DOCUMENT_BYTES, spool)
    const { access_token, token = access_token } = await parseJson(reply, tokenSchema, name, 'token')
    return { authorization: `Bearer ${token?.replace(/[^!-~]/g, '')}` }
  }

  /** A token lasts minutes, so any request may need a new one. */
  async function request(path: string, maxBytes: number, spool: Spool): Promise<Content> {
    const url = new URL(`${access.url.href.replace(/\/$/, '')}/v2/${repository}/${path}`)
    const attempt = (): Promise<IncomingMessage> =>
      access.get(url, { accept: `${MANIFEST_TYPES}, */*;q=0.1`, ...authorization })
    const first = await attempt()
    // Whoever a redirect leads to does not say where the login goes.
    if (first.statusCode !== 401 || first.url !== url.href) return read(first, path, maxBytes, spool)
    first.destroy()
    authorization = await answer(first.headers['www-authenticate'] ?? '', spool)
    return read(await attempt(), path, maxBytes, spool)
  }

  return {
    name,
    async top(spool) {
      const content = await request(`manifests/${version}`, MAX_DOCUMENT_BYTES, spool)
      if (!version.includes(':') || version === `sha256:${await hashOf(content)}`) return content
      throw invalidImage(name, 'has a manifest that does not match its digest')
    },
    get: ({ digest, size }, kind, spool) =>
      request(
        `${kind === 'manifest' ? 'manifests' : 'blobs'}/${digest}`,
        kind === 'layer' ? size : MAX_DOCUMENT_BYTES,
        spool,
      ),
  }
}
