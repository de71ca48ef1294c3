import { posix } from 'node:path'
import { imageTypeOf } from '../protocol/image-type.js'

const BY_EXTENSION = new Map(
  Object.entries({
    ...{ txt: 'text/plain', md: 'text/markdown', csv: 'text/csv', html: 'text/html', svg: 'image/svg+xml' },
    ...{ json: 'application/json', pdf: 'application/pdf', zip: 'application/zip' },
  }),
)

export const mediaTypeOf = (name: string, bytes: Buffer): string =>
  imageTypeOf(bytes) ?? BY_EXTENSION.get(posix.extname(name).slice(1).toLowerCase()) ?? 'application/octet-stream'
