import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { readCertificate } from "../../src/platform/network/certificate.ts";
import { oidOf, readElements, textOf } from "../../src/platform/network/der.ts";

const { raw } = new X509Certificate(readFileSync(new URL("certificates/names.crt", import.meta.url)));
const element = (hex) => readElements(Buffer.from(hex, "hex"))[0];

test("the subject is spelt as RabbitMQ 4.2.5 spells that of this certificate", () => {
  expect(readCertificate(raw)).toMatchObject({
    commonName: "Åsa,two",
    distinguishedName: [
      String.raw`EMAILADDRESS=ann@example.org,CN=two,CN=\C3\85sa,UID=ann,SERIALNUMBER=42,PSEUDONYM=ae`,
      String.raw`GENERATIONQUALIFIER=II,INITIALS=AE,SN=Ek,GIVENNAME=Ann,TITLE=Dr,OU=x+OU=y,O=A\+B\;\<C\>`,
      String.raw`2.5.4.17=123,2.5.4.9=Main 1,L=\ #a\7Eb\ ,ST=Sk\C3\A5ne,C=SE,DC=org`,
    ].join(),
  });
});

test("alternative names keep their order and type", () => {
  expect(readCertificate(raw).alternativeNames).toEqual([
    { type: "uri", name: "spiffe://shop/a" },
    { type: "ip", name: "10.0.0.1" },
    { type: "ip", name: "FD00:0:0:0:0:0:0:1" },
    { type: "other_name", name: "ann@shop" },
  ]);
});

test.each(["0c03c38573", "1402c573", "1e0400c50073", "1c08000000c500000073"])("the string %s reads Ås", (hex) => {
  expect(textOf(element(hex))).toBe("Ås");
});

test("an identifier may have a large second arc", () => {
  expect(oidOf(element("0603883703"))).toBe("2.999.3");
});
