package advisory

import (
	"bytes"
	"compress/flate"
	"io"
	"strings"
)

// phrases primes the compression of a record's details and links, which are most of what
// the feeds take, and too short for PostgreSQL to compress. Stored bodies need it unchanged.
const phrases = `Android ID: Google Chrome prior to Firefox ESR Thunderbird MySQL Server product of Oracle (component: Supported versions that are affected are ` +
	`Easily exploitable vulnerability allows high privileged attacker with network access via multiple protocols to compromise Successful attacks of this ` +
	`vulnerability can result in unauthorized ability to cause a hang or frequently repeatable crash. This could lead to local escalation of privilege with ` +
	`no additional execution privileges needed. User interaction is not needed for exploitation. Cross-site scripting (XSS) vulnerability in inject arbitrary ` +
	`web script or HTML via the parameter. SQL injection Directory traversal authentication certificate configuration connection implementation application ` +
	`Users are advised to upgrade. There are no known workarounds. This issue is fixed in version This issue affects This vulnerability affects ` +
	`This update for fixes the following issues: (bsc#Security Fix(es): * For more details about the security issue(s), including the impact, a CVSS score, ` +
	`acknowledgments, and other related information, refer to the CVE page(s) listed in the References section. The packages provide ` +
	`It was discovered that incorrectly handled certain An attacker could possibly use this issue to cause a crash, resulting in a denial of service, or possibly ` +
	`A flaw was found in the An issue was discovered in There is a heap-based buffer over-read stack-based buffer overflow in the function integer overflow ` +
	`NULL pointer dereference use-after-free out-of-bounds read out-of-bounds write race condition memory leak heap corruption via a crafted HTML page. ` +
	`does not properly validate, which allows local users to gain privileges or obtain sensitive information by leveraging bypass intended access restrictions ` +
	`and earlier, as demonstrated by when processing a specially crafted request, because of the missing check error path driver device should would that this ` +
	`have unspecified other impact via unknown vectors, a different vulnerability than through before allows remote attackers to execute arbitrary code or ` +
	`cause a denial of service (memory corruption and application crash) via a crafted file. In the Linux kernel, the following vulnerability has been resolved: ` +
	"\x00https://errata.almalinux.org/\x00https://errata.rockylinux.org/RLSA-20\x00https://www.suse.com/support/update/announcement/20" +
	"\x00https://www.suse.com/security/cve/\x00https://bugzilla.redhat.com/show_bug.cgi?id=\x00https://access.redhat.com/errata/RHSA-20" +
	"\x00https://access.redhat.com/security/cve/\x00https://github.com/security/advisories/GHSA-/commit/\x00https://git.kernel.org/stable/c/" +
	"\x00https://ubuntu.com/security/notices/USN-\x00https://security-tracker.debian.org/tracker/CVE-20\x00https://www.cve.org/CVERecord?id=CVE-20" +
	"\x00https://ubuntu.com/security/CVE-20"

// packer keeps its compressor, which is costly to make.
type packer struct{ writer *flate.Writer }

// pack parts the texts by NUL, which none of them holds.
func (p *packer) pack(details string, links []string) (body []byte, err error) {
	var packed bytes.Buffer
	if p.writer != nil {
		p.writer.Reset(&packed)
	} else if p.writer, err = flate.NewWriterDict(&packed, flate.DefaultCompression, []byte(phrases)); err != nil {
		return nil, err
	}
	if _, err = io.WriteString(p.writer, strings.Join(append([]string{details}, links...), "\x00")); err == nil {
		err = p.writer.Close()
	}
	return packed.Bytes(), err
}

func unpackBody(body []byte) (details string, links []string, err error) {
	text, err := io.ReadAll(flate.NewReaderDict(bytes.NewReader(body), []byte(phrases)))
	parts := strings.Split(string(text), "\x00")
	return parts[0], parts[1:], err
}
