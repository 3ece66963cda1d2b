echo "$1 starts"
