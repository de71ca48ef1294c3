import { posix } from 'node:path'

/** The images that every provider takes, by their first bytes in hex. */
const IMAGES = { png: /^89504e47/, jpeg: /^ffd8ff/, gif: /^47494638/, webp: /^52494646.{8}57454250/ }

const BY_EXTENSION = new Map(
  Object.entries({
    ...{ txt: 'text/plain', md: 'text/markdown', csv: 'text/csv', html: 'text/html', svg: 'image/svg+xml' },
    ...{ json: 'application/json', pdf: 'application/pdf', zip: 'application/zip' },
  }),
)

export function imageTypeOf(bytes: Buffer): string | undefined {
  const [name] = Object.entries(IMAGES).find(([, start]) => start.test(bytes.toString('hex', 0, 12))) ?? []
  return name && `image/${name}`
}

export const mediaTypeOf = (name: string, bytes: Buffer): string =>
  imageTypeOf(bytes) ?? BY_EXTENSION.get(posix.extname(name).slice(1).toLowerCase()) ?? 'application/octet-stream'
