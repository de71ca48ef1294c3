// A GET that the host makes for a build or a tool. Each hop passes the same gate as a guest's connection would.
import type { IncomingMessage } from 'node:http'
import { HutchError } from '../../protocol/errors.js'
import { destinationOf } from '../../protocol/hosts.js'
import { inline } from '../../protocol/plain-text.js'
import type { Egress } from './egress.js'
import { carriageOf, requestOn } from './request.js'

const MAX_REDIRECTS = 10

/** The response's `url` is where it came from in the end. Any header but `accept` goes to the first origin alone. */
export async function download(
  egress: Egress,
  first: URL,
  headers: Record<string, string>,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const open: Record<string, string> = headers.accept ? { accept: headers.accept } : {}
  for (let [url, hops] = [first, 0]; hops <= MAX_REDIRECTS; hops++) {
    const response = await get(egress, url, url.origin === first.origin ? headers : open, signal)
    const {
      statusCode = 0,
      headers: { location = '' },
    } = response
    const isRedirect = [301, 302, 303, 307, 308].includes(statusCode) && URL.canParse(location, url.href)
    if (!isRedirect) return Object.assign(response, { url: url.href })
    response.destroy()
    url = new URL(location, url)
  }
  throw new HutchError(
    'connection_refused',
    `${first.host} redirected more than ${MAX_REDIRECTS} times.`,
    'Check the address.',
  )
}

async function get(
  egress: Egress,
  url: URL,
  headers: Record<string, string>,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const destination = destinationOf(url)
  if (!destination)
    throw new HutchError('invalid_argument', `${inline(url.protocol)} is not http or https.`, 'Check the address.')
  return requestOn(await egress.admit(destination, carriageOf(url), signal), url, { headers }, signal)
}
