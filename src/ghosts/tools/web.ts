// The host makes these requests, and each hop of them passes the sandbox's gate.
import type { IncomingMessage } from 'node:http'
import type { Readable } from 'node:stream'
import { pipeline } from 'node:stream'
import { createBrotliDecompress, createUnzip } from 'node:zlib'
import * as z from 'zod'
import type { Broker } from '../../broker/broker.js'
import { download } from '../../broker/egress/download.js'
import type { Egress } from '../../broker/egress/egress.js'
import type { PackTool } from '../../broker/mcp/toolbox.js'
import { deadline, onAbort, timeoutError } from '../../protocol/deadline.js'
import { abortError, HutchError } from '../../protocol/errors.js'
import type { Variables } from '../../protocol/network-api.js'
import { plain } from '../../protocol/plain-text.js'
import type { SearchConfig } from '../../store/config-schema.js'
import { textOfPage } from './page-text.js'
import { tool } from './tool.js'

const MAX_BYTES = 3 * 2 ** 20
const READ_MS = 60_000
const PART_CHARACTERS = 20_000

const hit = z.object({
  title: z.string(),
  url: z.string(),
  content: z.string().nullish(),
  description: z.string().nullish(),
})
const hits = z.array(hit.nullable().catch(null))

const SERVICES = {
  searxng: {
    url: (base = '') => `${base.replace(/\/(search\/?)?$/, '')}/search?format=json`,
    keyHeader: (key: string) => ({ authorization: `Bearer ${key}` }),
    results: z.object({ results: hits }).transform(({ results }) => results),
  },
  brave: {
    url: (base = 'https://api.search.brave.com') =>
      `${base.replace(/\/$/, '')}/res/v1/web/search?text_decorations=false`,
    keyHeader: (key: string) => ({ 'x-subscription-token': key }),
    results: z.object({ web: z.object({ results: hits }).optional() }).transform(({ web }) => web?.results ?? []),
  },
}

export function fetchTool(egress: Egress): PackTool {
  const shape = {
    url: z.url({ protocol: /^https?$/ }).max(8192),
    offset: z.number().int().nonnegative().default(0).describe('The character to go on from, in a long page.'),
  }
  return tool(
    'web__fetch',
    'Fetch a page as text, with its links. It runs no script.',
    shape,
    async ({ url, offset }, signal) => {
      const response = await download(egress, new URL(url), { accept: 'text/html, text/*;q=0.9, */*;q=0.5' }, signal)
      const { bytes, isCut } = await read(response, signal)
      const text = plain(await textOfPage(bytes, response.headers['content-type'], response.url ?? url))
      const end = offset + PART_CHARACTERS
      const rest = end < text.length ? `\n[… ${text.length - end} more characters, from offset ${end} …]` : ''
      const status = `[${response.statusCode} ${response.url}${isCut ? ', its first 3 MiB' : ''}]`
      return `${status}\n${text.slice(offset, end).toWellFormed()}${rest}`
    },
  )
}

export function searchTool(egress: Egress, config: SearchConfig, broker: Broker, variables: Variables): PackTool {
  const service = SERVICES[config.service]
  return tool(
    'web__search',
    'Search the web.',
    { query: z.string().trim().min(1).max(400) },
    async ({ query }, signal) => {
      const url = new URL(service.url(config.url))
      url.searchParams.set('q', query)
      const login = config.apiKey && service.keyHeader(await broker.credentials.read(config.apiKey, variables))
      const response = await download(egress, url, { accept: 'application/json', ...login }, signal)
      const { bytes } = await read(response, signal)
      const results = response.statusCode === 200 ? service.results.safeParse(parsed(bytes)).data : undefined
      // Its own words are not passed on, since they may repeat the key.
      if (!results) {
        const message = `The search service answered ${response.statusCode}, with no results in JSON.`
        throw new HutchError('connection_refused', message, 'Tell your owner to check web.search in config.yaml.')
      }
      const lines = results.flatMap((one) =>
        one ? `${one.title}\n${one.url}\n${one.content ?? one.description ?? ''}` : [],
      )
      return plain(lines.slice(0, 10).join('\n\n')) || 'Nothing was found.'
    },
  )
}

async function read(response: IncomingMessage, parent: AbortSignal): Promise<{ bytes: Buffer; isCut: boolean }> {
  const encoding = response.headers['content-encoding'] ?? ''
  const inflater = /^br$/i.test(encoding) ? createBrotliDecompress() : /gzip|deflate/i.test(encoding) && createUnzip()
  const body: Readable = inflater ? pipeline(response, inflater, () => {}) : response
  using limit = deadline(READ_MS, timeoutError('The page', READ_MS, 'Try another.'), parent)
  using _ = onAbort(limit.signal, (error) => body.destroy(error))
  const chunks: Buffer[] = []
  let size = 0
  try {
    for await (const chunk of body) {
      chunks.push(chunk)
      size += chunk.length
      if (size > MAX_BYTES) break
    }
  } catch {
    throw limit.signal.aborted
      ? abortError(limit.signal)
      : new HutchError('connection_refused', 'The answer was cut off.', 'Try again.')
  }
  return { bytes: Buffer.concat(chunks).subarray(0, MAX_BYTES), isCut: size > MAX_BYTES }
}

function parsed(bytes: Buffer): unknown {
  try {
    return JSON.parse(`${bytes}`)
  } catch {
    return undefined
  }
}
