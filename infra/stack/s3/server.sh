# shellcheck shell=bash disable=SC2154 # common.sh sets the folders, settings.env the ports
# MinIO, with one bucket. HDFS stays the lake unless TIDELINE_LAKE is set to $STACK_S3_LAKE.

s3_user=tideline s3_secret=only-on-loopback

s3_env() {
	printf 'export %s\n' STACK_S3_LAKE=s3://lake/tideline "AWS_ENDPOINT_URL_S3=http://127.0.0.1:$STACK_S3_PORT" \
		"AWS_ACCESS_KEY_ID=$s3_user" "AWS_SECRET_ACCESS_KEY=$s3_secret" AWS_EC2_METADATA_DISABLED=true
}

s3_install() {
	PATH=$PATH:$cache/minio/bin
	need curl curl
	have minio && return
	have micromamba || die "install MinIO or micromamba, then try again"
	logged "$cache/minio.log" micromamba create -y -p "$cache/minio" -c conda-forge "minio-server=$MINIO_VERSION"
}

s3_start() {
	if ! running s3/server; then
		require_free "$STACK_S3_PORT"
		launch s3/server env MINIO_ROOT_USER="$s3_user" MINIO_ROOT_PASSWORD="$s3_secret" MINIO_BROWSER=off MINIO_UPDATE=off MINIO_CI_CD=on \
			minio --certs-dir "$state/s3/certs" server --address "127.0.0.1:$STACK_S3_PORT" "$state/s3/data"
	fi
	await s3/server s3_check
}

s3_check() {
	local value=$RANDOM bucket=http://127.0.0.1:$STACK_S3_PORT/lake
	local call=(curl -fsS -m 5 --aws-sigv4 aws:amz:us-east-1:s3 -u "$s3_user:$s3_secret" -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD')
	"${call[@]}" -I "$bucket" || "${call[@]}" -X PUT "$bucket"
	"${call[@]}" -X PUT -d "$value" "$bucket/stack-health" && [[ $("${call[@]}" "$bucket/stack-health") == "$value" ]]
}
