// Puts objects with the AWS SDK in each of its ways, gets them again, and prints a line for each.
const {S3} = require("@aws-sdk/client-s3");
const crypto = require("crypto");
const {Readable} = require("stream");

const MIB = 1 << 20;
const Bucket = "bucket";
const s3 = new S3({endpoint: process.argv[2], forcePathStyle: true, maxAttempts: 1});
const sha256 = data => crypto.createHash("sha256").update(data).digest("hex");

function* piecesOf(data, size) {
    for (let start = 0; start < data.length; start += size)
        yield data.subarray(start, start + size);
}

const whole = (Key, Body) => s3.putObject({Bucket, Key, Body, Metadata: {note: "two  blanks"}});
const streamed = (Key, data) =>
    s3.putObject({Bucket, Key, Body: Readable.from(piecesOf(data, 1 << 16)), ContentLength: data.length});

async function inParts(Key, data) {
    const {UploadId} = await s3.createMultipartUpload({Bucket, Key});
    const Parts = await Promise.all([...piecesOf(data, 5 * MIB)].map(async (Body, index) => {
        const PartNumber = index + 1;
        return {PartNumber, ETag: (await s3.uploadPart({Bucket, Key, UploadId, PartNumber, Body})).ETag};
    }));
    await s3.completeMultipartUpload({Bucket, Key, UploadId, MultipartUpload: {Parts}});
}

const OBJECTS = [["empty", 0, whole], ["odd/a b+c=(é)&~", 100, whole], ["large", 70 * MIB, whole],
                 ["streamed", 9 * MIB, streamed], ["parts", 11 * MIB, inParts]];

async function main() {
    await s3.createBucket({Bucket});
    for (const [Key, size, put] of OBJECTS) {
        const data = crypto.randomBytes(size);
        await put(Key, data);
        const got = await (await s3.getObject({Bucket, Key})).Body.transformToByteArray();
        console.log(Key, sha256(got) === sha256(data) ? "same" : "differs");
    }
    console.log((await s3.listObjectsV2({Bucket, Prefix: "odd/a b+"})).Contents.map(each => each.Key).join());
}

main().catch(error => {
    console.log(error.name, error.$metadata?.httpStatusCode, error.$metadata ? "" : error);
    process.exitCode = 1;
});
