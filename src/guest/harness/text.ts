/** The largest file that the tools read or edit. */
export const MAX_TEXT_BYTES = 16 * 1024 * 1024

/** A file's text for the model to read, with LF line ends and no BOM, or nothing if the file is binary. */
export function decodeText(bytes: Buffer): string | undefined {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)]
  if (!encoding && bytes.includes(0)) return undefined
  // Streaming drops a last character that was cut in half, which must not make the file pass for Latin-1.
  const decode = (label: string, fatal: boolean): string =>
    new TextDecoder(label, { fatal }).decode(bytes, { stream: true }).replaceAll('\r\n', '\n')
  try {
    return decode(encoding ?? 'utf-8', !encoding)
  } catch {
    return bytes.toString('latin1').replaceAll('\r\n', '\n')
  }
}
