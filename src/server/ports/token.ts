// How a request to a sandbox's port shows its token. The guest never sees one.
import { timingSafeEqual } from 'node:crypto'
import type { IncomingHttpHeaders } from 'node:http'
import { PORT_TOKEN_PARAMETER } from '../../protocol/sandbox-names.js'

const HEADER = 'x-hutch-token'

/** Browsers send a host's cookies to all of its ports, so each listener has a name of its own. */
const COOKIE_PREFIX = 'hutch_token_'

const ANY_TOKEN = new RegExp(`[?&]${PORT_TOKEN_PARAMETER}=\\w*`, 'g')
const APPENDED_PATH = new RegExp(`^/\\?(${PORT_TOKEN_PARAMETER}=\\w+)(/.*)$`, 's')

export interface Link {
  token: string
  /** The port that the daemon listens on. */
  port: number
  tls: boolean
}

export interface Admitted {
  /** The request, without any token. */
  url: string
  headers: IncomingHttpHeaders
  /** For the response, so that a page's own requests are admitted too. */
  setCookie?: string
  /** For a client that has no cookies, a redirect within the server must carry the token on. */
  relocate?(location: string): string
}

export const isToken = (shown: unknown, token: string): boolean =>
  typeof shown === 'string' &&
  Buffer.byteLength(shown) === token.length &&
  timingSafeEqual(Buffer.from(shown), Buffer.from(token))

export function admit(
  request: { url?: string | undefined; headers: IncomingHttpHeaders },
  link: Link,
): Admitted | undefined {
  const { [HEADER]: inHeader, cookie = '', referer, ...headers } = request.headers
  const [, path = '/', query] = /^([^?]*)(?:\?(.*))?$/s.exec(reorder(request.url ?? '/')) ?? []
  const [inQuery, parameters] = extract(query?.split('&') ?? [], PORT_TOKEN_PARAMETER)
  const cookieName = `${COOKIE_PREFIX}${link.port}`
  const [inCookie, cookies] = extract(cookie.split(/; */).filter(Boolean), cookieName)

  const matches = (shown: unknown): boolean => isToken(shown, link.token)
  const byQuery = inQuery.some(matches)
  if (!byQuery && !matches(inHeader) && !(inCookie.some(matches) && isFromOwnPage(request.headers))) return undefined

  const ownCookies = cookies.filter((pair) => !isTokenCookie(pair))
  return {
    url: parameters.length > 0 ? `${path}?${parameters.join('&')}` : path,
    headers: {
      ...headers,
      ...(referer && { referer: referer.replace(ANY_TOKEN, '') }),
      ...(ownCookies.length > 0 && { cookie: ownCookies.join('; ') }),
    },
    ...(byQuery && {
      setCookie: `${cookieName}=${link.token}; Path=/; HttpOnly; SameSite=Lax${link.tls ? '; Secure' : ''}`,
      relocate: (location: string) => withToken(location, headers.host, link),
    }),
  }
}

/** A URL with a path simply appended to it, after the token, means what its writer meant. */
const reorder = (url: string): string => url.replace(APPENDED_PATH, (_, token, rest) => addParameter(rest, token))

function withToken(location: string, host: string | undefined, { token }: Link): string {
  const base = `http://${host}`
  if (!URL.canParse(location, base) || new URL(location, base).host !== host) return location
  return location.replace(/^[^#]*/, (url) => addParameter(url, `${PORT_TOKEN_PARAMETER}=${token}`))
}

const addParameter = (url: string, pair: string): string => `${url}${url.includes('?') ? '&' : '?'}${pair}`

/** Browsers send the Sec-Fetch headers only to loopback and over TLS, and this one everywhere. */
export const isNavigation = (headers: IncomingHttpHeaders): boolean =>
  headers['sec-fetch-mode'] === 'navigate' || 'upgrade-insecure-requests' in headers

export const isTokenCookie = (pair: string): boolean => pair.trimStart().startsWith(COOKIE_PREFIX)

/** The values of `name` among `name=value` pairs, and the other pairs. */
function extract(pairs: string[], name: string): [values: string[], others: string[]] {
  const isNamed = (pair: string): boolean => pair.startsWith(`${name}=`)
  return [pairs.filter(isNamed).map((pair) => pair.slice(name.length + 1)), pairs.filter((pair) => !isNamed(pair))]
}

/** A page of another sandbox is on the same site, and its requests carry the cookie too. It may only link here. */
function isFromOwnPage(headers: IncomingHttpHeaders): boolean {
  const { origin, referer, host, 'sec-fetch-site': site } = headers
  const isOwn = (url: string): boolean => URL.canParse(url) && new URL(url).host === host
  if (origin) return isOwn(origin)
  return isNavigation(headers) || (site ? site === 'same-origin' : !referer || isOwn(referer))
}
