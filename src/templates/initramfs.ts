export interface InitramfsEntry {
  path: string
  /** Absent for a folder. */
  bytes?: Buffer
}

/** A cpio archive in the "newc" format, in which all is owned by root and executable. */
export function initramfs(entries: InitramfsEntry[]): Buffer {
  return Buffer.concat([...entries, { path: 'TRAILER!!!' }].flatMap(encodeEntry))
}

function encodeEntry({ path, bytes }: InitramfsEntry, index: number): Buffer[] {
  const mode = bytes ? 0o100755 : 0o040755
  // inode, mode, uid, gid, links, mtime, size, four device numbers, length of the name, checksum
  const fields = [index + 1, mode, 0, 0, 1, 0, bytes?.length ?? 0, 0, 0, 0, 0, Buffer.byteLength(path) + 1, 0]
  const header = `070701${fields.map((field) => field.toString(16).padStart(8, '0')).join('')}${path}\0`
  return [Buffer.from(header), bytes ?? Buffer.alloc(0)].flatMap((part) => [part, Buffer.alloc(-part.length & 3)])
}
