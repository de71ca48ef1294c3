/** The images that every provider takes, by their first bytes in hex. */
const IMAGES = {
  'image/png': /^89504e47/,
  'image/jpeg': /^ffd8ff/,
  'image/gif': /^47494638/,
  'image/webp': /^52494646.{8}57454250/,
}

export type ImageType = keyof typeof IMAGES

export const imageTypeOf = (bytes: Buffer): ImageType | undefined =>
  (Object.keys(IMAGES) as ImageType[]).find((type) => IMAGES[type].test(bytes.toString('hex', 0, 12)))
