/** Text as editors and shells save it: in UTF-8 or UTF-16, with or without a BOM, and with any kind of line end. */
export function decodeSaved(bytes: Buffer): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)]
  return new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, '\n')
}
